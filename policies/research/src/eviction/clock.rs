//! CLOCK (Corbató, 1968): FIFO with a second chance.
//!
//! A hit only marks the key. When a marked key is the oldest, it loses the mark and becomes the
//! newest. Here the clock face is a queue, there is one bit for a key, and a new key starts
//! unmarked.

use evictlab_sdk::abi::{INCOMING, MISS};
use evictlab_sdk::{About, Eviction, Key, Micros, Queue, Setup, Slot, SlotSet};

/// `clock`: evicts the oldest key that was not used since it last came round.
#[derive(Default)]
pub struct Clock {
    queue: Queue,
    visited: SlotSet,
}

impl Eviction for Clock {
    const ABOUT: About = About::new("clock", "FIFO order, but a visited key goes round again")
        .paper("Corbató, 1968")
        .key_bytes(16)
        .ignores(&[INCOMING, MISS]);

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
        self.visited.remove(key.slot);
        self.queue.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        while self.visited.remove(self.queue.oldest()?) {
            self.queue.renew(self.queue.oldest()?);
        }
        self.queue.oldest()
    }
}
