use evictlab_sdk::{About, Eviction, Key, Micros, Queue, Setup, Slot, SlotSet, abi};

#[derive(Default)]
pub struct Sieve {
    queue: Queue,
    visited: SlotSet,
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
