//! Clairvoyant references. They are charged no metadata, since no server could run them.

use evictlab_sdk::abi::{INCOMING, MISS, NEVER};
use evictlab_sdk::{About, Bag, Eviction, Heap, Key, Micros, Setting, Setup, Slot};

/// The optimum for keys of equal size that are always admitted. It ignores size.
#[derive(Default)]
pub struct Belady(Heap<u64>);

impl Eviction for Belady {
    const ABOUT: About = About::new("belady", "Clairvoyant: evict the key whose next read is furthest away")
        .paper("Belady, IBM Systems Journal 1966")
        .reads_future()
        .ignores(&[INCOMING, MISS]);

    fn new(_: &Setup) -> Self {
        Self::default()
    }

    fn inserted(&mut self, key: &Key) {
        self.accessed(key);
    }

    fn accessed(&mut self, key: &Key) {
        self.0.set(key.slot, NEVER - key.next_use);
    }

    fn removed(&mut self, key: &Key) {
        self.0.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.0.lowest().map(|(_, slot)| slot)
    }
}

/// A good bound, not an optimum: that is NP-hard with sizes. Keys that are never read again go first.
pub struct BeladySize {
    /// Next use and size.
    keys: Bag<(u64, u32)>,
    unwanted: Heap<u32>,
    request: u64,
    samples: u32,
}

impl Eviction for BeladySize {
    const ABOUT: About = About::new("belady-size", "Clairvoyant: evict the largest size × wait for the next read")
        .paper("Berger, Beckmann and Harchol-Balter, SIGMETRICS 2018")
        .reads_future()
        .ignores(&[INCOMING, MISS])
        .settings(&[Setting::int("samples", 128, 1, 4096, "Keys compared for each victim")]);

    fn new(setup: &Setup) -> Self {
        Self { keys: Bag::new(setup.seed), unwanted: Heap::default(), request: 0, samples: setup.settings[0] as u32 }
    }

    fn inserted(&mut self, key: &Key) {
        self.request = key.request;
        match key.next_use {
            NEVER => self.unwanted.set(key.slot, u32::MAX - key.size),
            next_use => self.keys.insert(key.slot, (next_use, key.size)),
        }
    }

    fn accessed(&mut self, key: &Key) {
        self.removed(key);
        self.inserted(key);
    }

    fn resized(&mut self, key: &Key) {
        self.accessed(key);
    }

    fn removed(&mut self, key: &Key) {
        if self.unwanted.remove(key.slot).is_none() {
            self.keys.remove(key.slot);
        }
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        let saving = |&(next_use, size): &(u64, u32)| (next_use as i64 - self.request as i64) as f64 * f64::from(size);
        self.unwanted.lowest().map(|(_, slot)| slot).or_else(|| self.keys.lowest(self.samples, |key| -saving(key)))
    }
}
