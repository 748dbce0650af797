//! SIEVE (Zhang et al., NSDI 2024): FIFO order, with a hand that spares visited keys once.
//!
//! The hand moves from old keys to new, clearing marks, and evicts the first key without one.
//! Unlike in CLOCK, a spared key keeps its place, so new keys that nobody reads leave quickly. When
//! the key under the hand is deleted, the hand moves on, as in libCacheSim.

use evictlab_sdk::{About, Eviction, Key, Micros, Queue, Setup, Slot, SlotSet, abi};

/// `sieve`: evicts the first unvisited key from the hand on.
#[derive(Default)]
pub struct Sieve {
    queue: Queue,
    visited: SlotSet,
    /// Where the next search starts. `None` stands for the oldest key.
    hand: Option<Slot>,
}

impl Eviction for Sieve {
    const ABOUT: About = About::new("sieve", "FIFO order, with a hand that spares visited keys once")
        .paper("Zhang et al., NSDI 2024")
        .key_bytes(16)
        .ignores(&[abi::INCOMING, abi::MISS]);

    fn new(_: &Setup) -> Self {
        Self::default()
    }

    fn inserted(&mut self, key: &Key) {
        self.queue.push(key.slot);
    }

    fn accessed(&mut self, key: &Key) {
        self.visited.insert(key.slot);
    }

    fn removed(&mut self, key: &Key) {
        // Deletes and expiries land here too, so the hand steps off any departing key.
        self.hand = if self.hand == Some(key.slot) { self.queue.newer(key.slot) } else { self.hand };
        self.visited.remove(key.slot);
        self.queue.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.hand = self.hand.or(self.queue.oldest());
        while self.visited.remove(self.hand?) {
            self.hand = self.queue.newer(self.hand?).or(self.queue.oldest());
        }
        self.hand
    }
}
