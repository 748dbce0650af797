//! 2Q (Johnson and Shasha, VLDB 1994), in the paper's full form.
//!
//! A new key passes through a FIFO, where hits count for nothing, and leaves a ghost. Only a key
//! that returns while its ghost is remembered enters the main LRU queue, so a scan cannot flush it.
//!
//! As in libCacheSim, the main queue never borrows the entry queue's share. A key too large for the
//! entry queue is refused, but only when room is needed.

use super::admission::{Oversized, share};
use evictlab_sdk::abi::{INSERT, MISS};
use evictlab_sdk::{About, Eviction, Ghosts, Key, Micros, Queues, Setting, Setup, Slot};

/// The FIFO of new keys: the paper's A1in. Its ghosts are A1out.
const ENTRY: usize = 0;
/// The LRU queue of keys that returned: the paper's Am.
const MAIN: usize = 1;

/// `2q`: evicts from the entry queue if that is over its share, and otherwise from the main one.
#[derive(Default)]
pub struct TwoQueue {
    queues: Queues<2>,
    ghosts: Ghosts,
    /// The incoming key was a ghost.
    returning: bool,
    oversized: Oversized,
    entry_fraction: f64,
    ghost_fraction: f64,
    entry_share: u64,
    main_share: u64,
    ghost_share: u64,
}

impl Eviction for TwoQueue {
    const ABOUT: About = About::new("2q", "New keys pass through a FIFO; only those that return enter the LRU")
        .paper("Johnson and Shasha, VLDB 1994")
        .key_bytes(16)
        .ghost_bytes(Ghosts::BYTES)
        .ignores(&[MISS])
        .settings(&[
            Setting::float("entry-share", 0.25, 0.001, 0.9, "The FIFO's share of the capacity"),
            Setting::float("ghost-share", 0.5, 0.0, 10.0, "Evicted keys remembered, as a share of the capacity"),
        ]);

    fn new(setup: &Setup) -> Self {
        let [entry_fraction, ghost_fraction, ..] = setup.settings;
        let mut policy = Self { entry_fraction, ghost_fraction, ..Self::default() };
        policy.capacity_changed(setup.capacity);
        policy
    }

    fn incoming(&mut self, key: &Key) {
        self.returning = self.ghosts.remove(key.fingerprint).is_some();
        self.oversized.check(key.slot, key.size, self.entry_share);
    }

    fn refused(&mut self, _: &Key) {
        self.oversized.take();
    }

    fn inserted(&mut self, key: &Key) {
        self.oversized.take();
        self.queues.push(if self.returning { MAIN } else { ENTRY }, key);
    }

    fn accessed(&mut self, key: &Key) {
        self.queues.resize(key);
        if self.queues.queue_of(key.slot) == MAIN {
            self.queues.move_to(MAIN, key.slot);
        }
    }

    fn resized(&mut self, key: &Key) {
        self.queues.resize(key);
    }

    fn removed(&mut self, key: &Key) {
        let queue = self.queues.remove(key.slot);
        if queue == ENTRY && key.was_evicted() {
            self.ghosts.push(key);
            self.ghosts.trim(self.ghost_share);
        }
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        let queue = if self.queues.size(ENTRY) > self.entry_share { ENTRY } else { MAIN };
        self.oversized.take().or(self.queues.oldest(queue)).or(self.queues.first())
    }

    fn quota_events(&self) -> &'static [u8] {
        &[INSERT]
    }

    fn over_quota(&mut self) -> Option<Slot> {
        self.queues.oldest(MAIN).filter(|_| self.queues.size(MAIN) > self.main_share)
    }

    fn capacity_changed(&mut self, capacity: u64) {
        self.entry_share = share(capacity, self.entry_fraction);
        self.ghost_share = share(capacity, self.ghost_fraction);
        self.main_share = capacity - self.entry_share;
    }

    fn ghosts(&self) -> u32 {
        self.ghosts.count()
    }
}
