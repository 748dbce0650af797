//! The short path for plain reads of the ideal cache. See the core's module of the same name.

use super::{LOOKAHEAD, Purpose, Run};
use evictlab_core::{Limit, NEVER, Name, Slot};
use evictlab_sdk::prefetch;
use evictlab_workloads::{Batch, Request};
use std::ops::Range;

impl Run {
    /// Replays as much of `range` as the short path can, and returns where it got to.
    pub(super) fn serve_textbook(&mut self, batch: &Batch, Range { start, end }: Range<usize>) -> usize {
        let applies = batch.only_plain_reads
            && self.spec.one_in == 1
            && self.fills
            && self.purpose == Purpose::Replay
            && !self.has_field_ttls;
        let requests = &batch.requests[start..batch.requests.len().min(end + LOOKAHEAD)];
        start
            + match self.spec.limit {
                _ if !applies || !self.server.is_textbook() => 0,
                Limit::Keys(_) => self.read_plainly::<true>(requests),
                _ => self.read_plainly::<false>(requests),
            }
    }

    /// The last `LOOKAHEAD` requests are only looked at.
    #[inline(never)]
    fn read_plainly<const BY_KEYS: bool>(&mut self, requests: &[Request]) -> usize {
        let (mut position, mut bytes) = (self.position, 0);
        let (misses_before, miss_bytes_before) = (self.tally.backend_reads, self.tally.miss_bytes);
        for window in requests.array_windows::<{ LOOKAHEAD + 1 }>() {
            let (request, places) = (&window[0], &self.server.index.places);
            prefetch(window.as_ptr().wrapping_add(4 * LOOKAHEAD));
            prefetch(places.as_ptr().wrapping_add(window[LOOKAHEAD].key as usize));
            let [owner, entry] = self.server.addresses(Slot(places[window[LOOKAHEAD / 3].key as usize]));
            prefetch(owner);
            if !BY_KEYS {
                prefetch(entry);
            }
            let found = self.slot(request.key);
            (position, bytes) = (position + 1, bytes + u64::from(request.size));
            self.server.advance(request.time);
            self.server
                .serve(position, if request.next_use == 0 { NEVER } else { position + u64::from(request.next_use) });
            if let Some(slot) = found {
                self.server.textbook_hit::<BY_KEYS>(slot, request.fingerprint);
            } else {
                self.tally.misses[self.server.index.cause(request.key)] += 1;
                self.tally.miss_bytes += u64::from(request.size);
                self.tally.backend_read(request.time);
                let name = Name { owner: request.key, fingerprint: request.fingerprint, len: 0, db: 0 };
                self.server.index.offer(request.key);
                self.server.textbook_miss::<BY_KEYS>(name, request.size);
            }
        }
        let (served, misses) = (position - self.position, self.tally.backend_reads - misses_before);
        self.position = position;
        self.tally.requests += served;
        self.tally.hits += served - misses;
        self.tally.hit_bytes += bytes - (self.tally.miss_bytes - miss_bytes_before);
        self.tally.refills_supplied += misses;
        served as usize
    }
}
