//! Clairvoyant references, which know when each key is next read.
//!
//! They show how much a better policy could still gain. Only a replay can run them, and they are
//! charged no metadata. A value that is overwritten or deleted before its next read counts as never
//! read again.

use evictlab_sdk::abi::{INCOMING, MISS, NEVER};
use evictlab_sdk::{About, Bag, Eviction, Heap, Key, Micros, Setting, Setup, Slot};

/// `belady` (Belady, IBM Systems Journal 1966): evicts the key whose next read is furthest away.
///
/// It is optimal only for keys of equal size, without TTLs, that are always admitted.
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
        // The heap gives its lowest first, so the furthest read must be the lowest.
        self.0.set(key.slot, NEVER - key.next_use);
    }

    fn removed(&mut self, key: &Key) {
        self.0.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.0.lowest().map(|(_, slot)| slot)
    }
}

/// A key that will be read again.
struct Awaited {
    next_use: u64,
    size: u32,
}

/// `belady-size` (after Berger, Beckmann and Harchol-Balter, SIGMETRICS 2018): evicts the sampled
/// key with the largest product of size and wait for its next read.
///
/// The optimum with sizes is NP-hard, so this is a reference and not a bound.
pub struct BeladySize {
    keys: Bag<Awaited>,
    /// Keys that are never read again. They go first, the largest ahead.
    never_read: Heap<u32>,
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
        Self { keys: Bag::new(setup.seed), never_read: Heap::default(), request: 0, samples: setup.settings[0] as u32 }
    }

    fn inserted(&mut self, key: &Key) {
        self.request = key.request;
        match key.next_use {
            NEVER => self.never_read.set(key.slot, u32::MAX - key.size),
            next_use => self.keys.insert(key.slot, Awaited { next_use, size: key.size }),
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
        if self.never_read.remove(key.slot).is_none() {
            self.keys.remove(key.slot);
        }
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        if let Some((_, slot)) = self.never_read.lowest() {
            return Some(slot);
        }
        self.keys.lowest(self.samples, |key| {
            let wait = (key.next_use as i64 - self.request as i64) as f64;
            -(wait * f64::from(key.size))
        })
    }
}
