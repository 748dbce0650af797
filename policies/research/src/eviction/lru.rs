//! Exact LRU: one queue in order of last use.
//!
//! This is what Redis's `allkeys-lru` approximates by sampling. The exact order costs two pointers
//! a key, and a move at each hit.

use evictlab_sdk::abi::{INCOMING, MISS};
use evictlab_sdk::{About, Eviction, Key, Micros, Queue, Setup, Slot};

/// `lru`: evicts the key that has gone unused for longest.
#[derive(Default)]
pub struct Lru(Queue);

impl Eviction for Lru {
    const ABOUT: About =
        About::new("lru", "Evict the least recently used key, exactly").key_bytes(16).ignores(&[INCOMING, MISS]);

    fn new(_: &Setup) -> Self {
        Self::default()
    }

    fn inserted(&mut self, key: &Key) {
        self.0.push(key.slot);
    }

    fn accessed(&mut self, key: &Key) {
        self.0.renew(key.slot);
    }

    fn prefetch_stored(&self, slot: Slot) {
        self.0.prefetch(slot);
    }

    fn removed(&mut self, key: &Key) {
        self.0.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.0.oldest()
    }
}
