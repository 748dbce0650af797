//! Evicts the key that has the least time left, since it would soon be lost anyway.
//!
//! As in Redis, the choice is among a few sampled keys and the pool, and reads make no difference.

use evictlab_sdk::abi::{ACCESS, INCOMING, MISS, TICK};
use evictlab_sdk::{About, Eviction, Key, Micros, Pool, Sampler, Setup, Slot};

/// `volatile-ttl`: scores each sampled key by how early its deadline is.
pub struct Ttl {
    deadlines: Sampler<Micros>,
    pool: Pool,
}

impl Eviction for Ttl {
    const ABOUT: About = About::new("volatile-ttl", "Of a few sampled keys, evict the one that expires first")
        .ignores(&[INCOMING, MISS, ACCESS, TICK])
        .handles_scope()
        .stampless();

    fn new(setup: &Setup) -> Self {
        Self { deadlines: Sampler::new(setup), pool: Pool::new(setup) }
    }

    fn inserted(&mut self, key: &Key) {
        self.deadlines.insert(key, key.deadline);
    }

    fn updated(&mut self, key: &Key) {
        self.deadlines[key.slot] = key.deadline;
        self.deadlines.update(key);
    }

    fn removed(&mut self, key: &Key) {
        self.deadlines.remove(key.db, key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.pool.victim(&mut self.deadlines, |deadline| u64::MAX - *deadline)
    }

    fn likely_victim(&self) -> Option<Slot> {
        self.pool.likely_victim()
    }

    fn table_resized(&mut self, db: u16, bits: u32) {
        self.deadlines.resize(db, bits);
    }
}
