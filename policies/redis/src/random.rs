//! Random eviction, with no pool and no state for a key.
//!
//! As in Redis, the choice is not uniform. Databases take turns whatever their size, so a small one
//! empties first, and a key that is alone in its bucket is picked more often than one in a chain.

use evictlab_sdk::abi::{ACCESS, INCOMING, MISS, TICK};
use evictlab_sdk::{About, Eviction, Key, Micros, Sampler, Setup, Slot};

/// `allkeys-random`: takes a random key from each database in turn.
pub struct Random {
    keys: Sampler<()>,
    /// The database that was tried last.
    db: usize,
    scratch: Vec<Slot>,
}

impl Eviction for Random {
    const ABOUT: About = About::new("allkeys-random", "Evict a random key, from each database in turn")
        .ignores(&[INCOMING, MISS, ACCESS, TICK])
        .handles_scope()
        .stampless();

    fn new(setup: &Setup) -> Self {
        Self { keys: Sampler::new(setup), db: 0, scratch: Vec::new() }
    }

    fn inserted(&mut self, key: &Key) {
        self.keys.insert(key, ());
    }

    fn updated(&mut self, key: &Key) {
        self.keys.update(key);
    }

    fn removed(&mut self, key: &Key) {
        self.keys.remove(key.db, key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        (0..self.keys.databases()).find_map(|_| {
            self.db = (self.db + 1) % self.keys.databases();
            self.keys.random(self.db, &mut self.scratch)
        })
    }

    fn table_resized(&mut self, db: u16, bits: u32) {
        self.keys.resize(db, bits);
    }
}
