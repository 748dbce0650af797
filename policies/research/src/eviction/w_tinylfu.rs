//! W-TinyLFU (Einziger, Friedman and Manes, ACM TOS 2017).
//!
//! New keys enter a small LRU window. A key that leaves the window gets into the main cache, a
//! segmented LRU, only if a sketch says that it is used more often than that cache's next victim.
//!
//! Here the window is fixed, where Caffeine's adapts. The sketch is count-min, hits in the window
//! are not counted, and a tie goes to the key in the main cache.

use super::admission::share;
use super::sketch::Sketch;
use evictlab_sdk::abi::MISS;
use evictlab_sdk::{About, Eviction, Key, Micros, Queues, Setting, Setup, Slot, SlotMap};

/// The main cache's lower segment. The queues are numbered in the order in which they give victims.
const PROBATION: usize = 0;
/// The main cache's upper segment, for keys that had a hit there.
const PROTECTED: usize = 1;
/// The LRU queue of new keys.
const WINDOW: usize = 2;
/// The protected segment's share of the main cache, as in libCacheSim.
const PROTECTED_FRACTION: f64 = 0.8;

/// `w-tinylfu`: evicts the less frequent of the window's oldest key and the main cache's.
#[derive(Default)]
pub struct WTinyLfu {
    queues: Queues<3>,
    fingerprints: SlotMap<u64>,
    sketch: Sketch,
    keys: u64,
    incoming_size: u64,
    window_fraction: f64,
    window_share: u64,
    main_share: u64,
}

impl WTinyLfu {
    /// The key that the window must give up, unless the main cache has room to take it without a contest.
    fn candidate(&mut self) -> Option<Slot> {
        while self.queues.size(WINDOW) + self.incoming_size > self.window_share {
            let oldest = self.queues.oldest(WINDOW)?;
            let main_size = self.queues.size(PROBATION) + self.queues.size(PROTECTED);
            if main_size + self.queues.size_of(oldest) > self.main_share {
                return Some(oldest);
            }
            self.queues.move_to(PROBATION, oldest);
        }
        None
    }
}

impl Eviction for WTinyLfu {
    const ABOUT: About = About::new("w-tinylfu", "A small LRU window, then admission by estimated frequency")
        .paper("Einziger, Friedman and Manes, ACM TOS 2017")
        .key_bytes(24)
        .ignores(&[MISS])
        .settings(&[Setting::float("window-share", 0.01, 0.0001, 0.9, "The window's share of the capacity")]);

    fn new(setup: &Setup) -> Self {
        let mut policy = Self { window_fraction: setup.settings[0], ..Self::default() };
        policy.capacity_changed(setup.capacity);
        policy
    }

    fn incoming(&mut self, key: &Key) {
        self.incoming_size = u64::from(key.size);
        self.sketch.count(key.fingerprint);
    }

    fn refused(&mut self, _: &Key) {
        self.incoming_size = 0;
    }

    fn inserted(&mut self, key: &Key) {
        // Called for its effect: it moves the window's overflow into the main cache's free room.
        self.candidate();
        self.incoming_size = 0;
        self.queues.push(WINDOW, key);
        self.fingerprints[key.slot] = key.fingerprint;
        self.keys += 1;
        self.sketch.fit(self.keys);
    }

    fn accessed(&mut self, key: &Key) {
        if self.queues.remove(key.slot) == WINDOW {
            // Uses in quick succession say little about the future, so they are not counted.
            return self.queues.push(WINDOW, key);
        }
        self.sketch.count(key.fingerprint);
        self.queues.push(PROTECTED, key);
        let limit = share(self.main_share, PROTECTED_FRACTION);
        while let Some(oldest) = self.queues.oldest(PROTECTED).filter(|_| self.queues.size(PROTECTED) > limit) {
            self.queues.move_to(PROBATION, oldest);
        }
    }

    fn resized(&mut self, key: &Key) {
        self.queues.resize(key);
    }

    fn removed(&mut self, key: &Key) {
        self.queues.remove(key.slot);
        self.keys -= 1;
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        let candidate = self.candidate();
        let incumbent = self.queues.first()?;
        let frequency = |slot| self.sketch.estimate(self.fingerprints[slot]);
        match candidate {
            Some(candidate) if frequency(candidate) <= frequency(incumbent) => Some(candidate),
            _ => Some(incumbent),
        }
        .or(Some(incumbent))
    }

    fn capacity_changed(&mut self, capacity: u64) {
        self.window_share = share(capacity, self.window_fraction).max(1);
        self.main_share = capacity.saturating_sub(self.window_share);
    }
}
