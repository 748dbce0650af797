use evictlab_sdk::abi::{ACCESS, INCOMING, MISS};
use evictlab_sdk::{About, Eviction, Key, Micros, Queue, Setup, Slot};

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
