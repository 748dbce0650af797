//! LIRS, the low inter-reference recency set (Jiang and Zhang, SIGMETRICS 2002).
//!
//! Most of the cache is for *hot* keys, whose last two uses were close together. The rest is a
//! short queue of *cold* keys, which gives the victims. A cold key, or a ghost, turns hot if it is
//! used again while it is still in the stack. A scan therefore only passes through the cold queue.
//!
//! The paper's stack is kept as stamps: a key is "in the stack" if it was used after the oldest hot
//! key. Ghosts weigh at most the capacity, so the stack stays within twice that, as in libCacheSim.

use super::admission::share;
use evictlab_sdk::abi::MISS;
use evictlab_sdk::{About, Eviction, Ghosts, Key, Micros, Queues, Setting, Setup, Slot, SlotMap};

/// The paper's resident HIR keys, with a high inter-reference recency: the next to go.
const COLD: usize = 0;
/// The paper's LIR keys, in order of last use.
const HOT: usize = 1;

/// `lirs`: evicts the oldest cold key.
#[derive(Default)]
pub struct Lirs {
    queues: Queues<2>,
    used_at: SlotMap<u64>,
    /// Uses of all keys so far: the clock for `used_at`.
    uses: u64,
    /// Each is marked with its key's last use.
    ghosts: Ghosts<u64>,
    /// The incoming key's ghost was still in the stack.
    returning: bool,
    cold_fraction: f64,
    hot_share: u64,
    capacity: u64,
}

impl Lirs {
    fn in_stack(&self, used_at: u64) -> bool {
        self.queues.oldest(HOT).is_some_and(|bottom| used_at > self.used_at[bottom])
    }

    /// Queues a key that was just used, as hot if it is `proven` or there is room, and cools the
    /// hot keys that no longer fit.
    fn place(&mut self, key: &Key, proven: bool) {
        let room = self.queues.size(HOT) + u64::from(key.size) <= self.hot_share;
        self.queues.push(if proven || room { HOT } else { COLD }, key);
        self.uses += 1;
        self.used_at[key.slot] = self.uses;
        while let Some(bottom) = self.queues.oldest(HOT).filter(|_| self.queues.size(HOT) > self.hot_share) {
            self.queues.move_to(COLD, bottom);
        }
    }
}

impl Eviction for Lirs {
    const ABOUT: About = About::new("lirs", "Keep the keys whose last two uses were closest together")
        .paper("Jiang and Zhang, SIGMETRICS 2002")
        .key_bytes(24)
        .ghost_bytes(Ghosts::BYTES + 8)
        .ignores(&[MISS])
        .settings(&[Setting::float("cold-share", 0.01, 0.0001, 0.9, "The share of the capacity for unproven keys")]);

    fn new(setup: &Setup) -> Self {
        let mut policy = Self { cold_fraction: setup.settings[0], ..Self::default() };
        policy.capacity_changed(setup.capacity);
        policy
    }

    fn incoming(&mut self, key: &Key) {
        self.returning = self.ghosts.remove(key.fingerprint).is_some_and(|used_at| self.in_stack(used_at));
    }

    fn inserted(&mut self, key: &Key) {
        self.place(key, self.returning);
    }

    fn accessed(&mut self, key: &Key) {
        let proven = self.queues.queue_of(key.slot) == HOT || self.in_stack(self.used_at[key.slot]);
        self.queues.remove(key.slot);
        self.place(key, proven);
    }

    fn resized(&mut self, key: &Key) {
        self.queues.resize(key);
    }

    fn removed(&mut self, key: &Key) {
        self.queues.remove(key.slot);
        if key.was_evicted() && self.in_stack(self.used_at[key.slot]) {
            self.ghosts.push_marked(key, self.used_at[key.slot]);
            self.ghosts.trim(self.capacity);
        }
        // The paper's stack pruning: a ghost below the oldest hot key can never turn hot.
        while self.ghosts.oldest().is_some_and(|used_at| !self.in_stack(used_at)) {
            self.ghosts.pop();
        }
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.queues.first()
    }

    fn capacity_changed(&mut self, capacity: u64) {
        self.capacity = capacity;
        self.hot_share = capacity.saturating_sub(share(capacity, self.cold_fraction).max(1));
    }

    fn ghosts(&self) -> u32 {
        self.ghosts.count()
    }
}
