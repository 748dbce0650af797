//! The request that nearly every research trace is made of, with nothing in its way: a read of the ideal
//! cache that stores the object after a miss.
//!
//! It does what `touch`, `miss` and `insert` would, in a third of the instructions, by relying on
//! [`Server::is_textbook`]. `BY_KEYS` says whether the limit counts keys. A property test holds the two paths equal.

use super::tables::KEYS;
use super::{Index, Server};
use crate::keyspace::{Entry, State};
use crate::{NEVER, Name, Slot};
use evictlab_sdk::abi::{self, Event};

impl<I: Index> Server<I> {
    /// No key has a TTL, every key may be evicted, and all are in database 0.
    #[inline]
    pub fn is_textbook(&self) -> bool {
        self.ideal && !self.volatile && self.keys_with_ttl == 0 && self.databases.len() == 1 && !self.evictor.silent
    }

    #[inline(always)]
    pub fn textbook_hit<const BY_KEYS: bool>(&mut self, slot: Slot, fingerprint: u64) {
        if self.evictor.wants(abi::ACCESS) {
            let size = if BY_KEYS { 1 } else { self.size(&self.keyspace[slot]) };
            self.tell(abi::ACCESS, slot, fingerprint, size);
        }
        self.enforce_quotas(abi::ACCESS);
    }

    /// `name` has no length and is in database 0, and `len` is at least 1.
    #[inline(always)]
    pub fn textbook_miss<const BY_KEYS: bool>(&mut self, name: Name, len: u32) {
        self.miss(name.fingerprint, 0);
        let size = if BY_KEYS { 1 } else { len };
        if !BY_KEYS && u64::from(size) > self.limit {
            self.counts.rejected_writes += 1;
            return;
        }
        let slot = self.keyspace.reserve(name, Entry::bare(name.fingerprint, len));
        if self.evictor.wants(abi::INCOMING) {
            self.tell(abi::INCOMING, slot, name.fingerprint, size);
        }
        let (mut evicted, mut used) = (0, self.used);
        while if BY_KEYS { evicted == 0 && self.keys == self.limit } else { used + u64::from(size) > self.limit } {
            let victim = self.evictor.victim(abi::FOR_ROOM, self.now, self.request);
            match victim.and_then(|victim| Some((victim, self.keyspace.get(victim)?))) {
                Some((victim, entry @ &Entry { state: State::Ordered, fingerprint, bytes, .. })) => {
                    if self.evictor.wants(abi::REMOVE) {
                        self.tell(abi::REMOVE, victim, fingerprint, if BY_KEYS { 1 } else { self.size(entry) });
                    }
                    self.index.removed(self.keyspace.owner(victim), abi::EVICTED);
                    self.keyspace.release(victim);
                    (evicted, used) = (evicted + 1, used - bytes);
                }
                _ => return self.refuse(slot, victim, evicted, used),
            }
        }
        self.keyspace[slot].state = State::Ordered;
        self.index.stored(name.owner, slot);
        used += u64::from(len);
        (self.used, self.key_bytes) = (used, used);
        self.counts.used_memory_peak = self.counts.used_memory_peak.max(used);
        self.counts.evicted_keys += evicted;
        if evicted != 1 {
            self.count_out(evicted);
            self.keys += 1;
            self.add_to_table(0, KEYS);
        }
        if self.evictor.wants(abi::INSERT) {
            self.tell(abi::INSERT, slot, name.fingerprint, size);
        }
        self.enforce_quotas(abi::INSERT);
    }

    #[inline]
    fn count_out(&mut self, keys: u64) {
        self.keys -= keys;
        self.databases[0].tables[KEYS].count_out(keys);
    }

    /// The policy named the incoming key, or gave a wrong answer, after `evicted` others had gone.
    #[inline(never)]
    fn refuse(&mut self, incoming: Slot, victim: Option<Slot>, evicted: u64, used: u64) {
        (self.used, self.key_bytes) = (used, used);
        self.count_out(evicted);
        if let Some(wrong) = victim.filter(|&victim| victim != incoming) {
            self.set_aside_or_reject(wrong);
        }
        self.tell_evictor(abi::REFUSED, incoming, 0);
        self.counts.evicted_keys += evicted + 1;
        self.keyspace.release(incoming);
    }

    /// A removal's `detail` of 0 means `EVICTED`.
    #[inline(always)]
    fn tell(&mut self, kind: u8, slot: Slot, fingerprint: u64, size: u32) {
        let (deadline, next_use, flags) = (NEVER, self.next_use, abi::IN_SCOPE);
        self.evictor.push(Event { deadline, next_use, fingerprint, slot, size, flags, ..self.notice(kind) });
    }
}
