//! First in, first out: keys leave in the order in which they were stored.
//!
//! Neither a read nor an overwrite moves a key, so a hit costs nothing. It is the baseline that
//! shows what other policies gain by watching uses.

use evictlab_sdk::abi::{ACCESS, INCOMING, MISS};
use evictlab_sdk::{About, Eviction, Key, Micros, Queue, Setup, Slot};

/// `fifo`: evicts the key that was stored first.
#[derive(Default)]
pub struct Fifo(Queue);

impl Eviction for Fifo {
    const ABOUT: About = About::new("fifo", "Evict the oldest key").key_bytes(16).ignores(&[INCOMING, MISS, ACCESS]);

    fn new(_: &Setup) -> Self {
        Self::default()
    }

    fn inserted(&mut self, key: &Key) {
        self.0.push(key.slot);
    }

    fn removed(&mut self, key: &Key) {
        self.0.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.0.oldest()
    }
}
