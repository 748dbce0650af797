//! From fingerprints to dense ids, so that runs keep per-key state in flat arrays.

use crate::{Batch, Error, Request};
use evictlab_sdk::prefetch;
use std::hint::select_unpredictable;

/// Requests between asking for a bucket and needing it.
const LOOKAHEAD: usize = 96;
/// Few enough requests that their buckets stay in the processor's cache for a second look.
const STRETCH: usize = 256;
const MAX_KEYS: u32 = 4_000_000_000;
const PLACES: usize = 5;
const FIRST_BITS: u32 = 10;

/// One cache line. A full bucket overflows into the next. An empty place is also the answer for "no key".
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    fingerprints: [u64; PLACES],
    ids: [u32; PLACES],
    used: u32,
}

impl Bucket {
    /// 0 if it is not here.
    #[inline(always)]
    fn id(&self, fingerprint: u64) -> u32 {
        (0..PLACES)
            .fold(0, |id, place| select_unpredictable(self.fingerprints[place] == fingerprint, self.ids[place], id))
    }
}

pub(crate) struct Interner {
    buckets: Vec<Bucket>,
    /// A fingerprint's top bits choose its bucket, so growing copies the table in order.
    shift: u32,
    keys: u32,
}

impl Default for Interner {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default(); 1 << FIRST_BITS], shift: 64 - FIRST_BITS, keys: 0 }
    }
}

impl Interner {
    pub fn assign_ids(&mut self, batch: &mut Batch) -> Result<(), Error> {
        if u64::from(self.keys) + batch.requests.len() as u64 > MAX_KEYS.into() {
            return Err(Error::new("over the limit of 4 billion distinct keys; replay a part of the trace"));
        }
        for start in (0..batch.requests.len()).step_by(STRETCH) {
            if (self.keys as usize + STRETCH) * 4 > self.buckets.len() * PLACES * 3 {
                self.grow();
            }
            self.assign_in_stretch(&mut batch.requests[start..]);
        }
        batch.key_bound = self.keys + 1;
        Ok(())
    }

    /// Whether a key is new cannot be predicted. So keys that are not in their own bucket are listed without a branch.
    fn assign_in_stretch(&mut self, requests: &mut [Request]) {
        let (mut strangers, mut count) = ([0u8; STRETCH], 0);
        let (buckets, shift) = (&self.buckets[..], self.shift);
        for index in 0..requests.len().min(STRETCH) {
            if let Some(ahead) = requests.get(index + LOOKAHEAD) {
                prefetch(buckets.as_ptr().wrapping_add((ahead.fingerprint >> shift) as usize));
            }
            let request = &mut requests[index];
            request.key = buckets[(request.fingerprint >> shift) as usize].id(request.fingerprint);
            strangers[count % STRETCH] = index as u8;
            count += usize::from(request.key == 0);
        }
        for &index in &strangers[..count] {
            let request = &mut requests[usize::from(index)];
            if request.fingerprint != 0 {
                request.key = self.find_or_add(request.fingerprint, self.keys + 1);
                self.keys = self.keys.max(request.key);
            }
        }
    }

    #[inline(always)]
    fn find_or_add(&mut self, fingerprint: u64, new_id: u32) -> u32 {
        let mut index = (fingerprint >> self.shift) as usize;
        loop {
            let bucket = &mut self.buckets[index];
            let (id, place) = (bucket.id(fingerprint), bucket.used as usize);
            if id != 0 {
                return id;
            }
            if place < PLACES {
                (bucket.fingerprints[place], bucket.ids[place], bucket.used) = (fingerprint, new_id, bucket.used + 1);
                return new_id;
            }
            index = (index + 1) & (self.buckets.len() - 1);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let doubled = vec![Bucket::default(); self.buckets.len() * 2];
        self.shift -= 1;
        for bucket in std::mem::replace(&mut self.buckets, doubled) {
            for place in 0..bucket.used as usize {
                self.find_or_add(bucket.fingerprints[place], bucket.ids[place]);
            }
        }
    }
}
