//! The full 2Q of the paper, with libCacheSim's rule that the main queue never borrows the entry queue's share.

use super::admission::{Oversized, share};
use evictlab_sdk::abi::{INSERT, MISS};
use evictlab_sdk::{About, Eviction, Ghosts, Key, Micros, Queues, Setting, Setup, Slot};

const ENTRY: usize = 0;
const MAIN: usize = 1;

#[derive(Default)]
pub struct TwoQueue {
    queues: Queues<2>,
    ghosts: Ghosts,
    returning: bool,
    oversized: Oversized,
    fractions: [f64; 2],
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
        let mut policy = Self { fractions: [setup.settings[0], setup.settings[1]], ..Self::default() };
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
        if self.queues.remove(key.slot) == ENTRY && key.was_evicted() {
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
        [self.entry_share, self.ghost_share] = self.fractions.map(|fraction| share(capacity, fraction));
        self.main_share = capacity - self.entry_share;
    }

    fn ghosts(&self) -> u32 {
        self.ghosts.count()
    }
}
