//! Segmented LRU (Karedla, Love and Wherry, 1994).
//!
//! A hit moves a key up one segment, and a segment's overflow cascades down, so a key that was used
//! often has further to fall. A new key enters the lowest segment that has room.
//!
//! There are four segments of equal size, as in libCacheSim. A key too large for a segment is
//! refused, but only when room is needed.

use super::admission::Oversized;
use evictlab_sdk::abi::{ACCESS, MISS, UPDATE};
use evictlab_sdk::{About, Eviction, Key, Micros, Queues, Setup, Slot};

/// libCacheSim's default number of segments. Segment 0 is the lowest.
const SEGMENTS: usize = 4;

/// `slru`: evicts the oldest key of the lowest segment that has one.
#[derive(Default)]
pub struct Slru {
    segments: Queues<SEGMENTS>,
    /// Each segment's part of the capacity.
    share: u64,
    /// A cascade reached the lowest segment, which must now get back within its share.
    overflowed: bool,
    oversized: Oversized,
    equal_sizes: bool,
}

impl Eviction for Slru {
    const ABOUT: About = About::new("slru", "Four LRU segments; each hit moves a key further from eviction")
        .paper("Karedla, Love and Wherry, 1994")
        .key_bytes(16)
        .ignores(&[MISS]);

    fn new(setup: &Setup) -> Self {
        let mut policy = Self { equal_sizes: setup.counts_keys != 0, ..Self::default() };
        policy.capacity_changed(setup.capacity);
        policy
    }

    fn incoming(&mut self, key: &Key) {
        self.oversized.check(key.slot, key.size, self.share);
    }

    fn refused(&mut self, _: &Key) {
        self.oversized.take();
    }

    fn inserted(&mut self, key: &Key) {
        self.oversized.take();
        let with_room = (0..SEGMENTS).find(|&segment| self.segments.size(segment) + u64::from(key.size) <= self.share);
        self.segments.push(with_room.unwrap_or(0), key);
    }

    fn accessed(&mut self, key: &Key) {
        self.segments.resize(key);
        let mut segment = (self.segments.queue_of(key.slot) + 1).min(SEGMENTS - 1);
        self.segments.move_to(segment, key.slot);
        while segment > 0 && self.segments.size(segment) > self.share {
            while let Some(oldest) = self.segments.oldest(segment).filter(|_| self.segments.size(segment) > self.share)
            {
                self.segments.move_to(segment - 1, oldest);
            }
            segment -= 1;
        }
        self.overflowed = segment == 0;
    }

    fn resized(&mut self, key: &Key) {
        self.segments.resize(key);
    }

    fn removed(&mut self, key: &Key) {
        self.segments.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.oversized.take().or(self.segments.first())
    }

    /// Keys of equal size only swap places, so then a hit never forces one out.
    fn quota_events(&self) -> &'static [u8] {
        if self.equal_sizes { &[] } else { &[ACCESS, UPDATE] }
    }

    fn over_quota(&mut self) -> Option<Slot> {
        self.overflowed &= self.segments.size(0) > self.share;
        self.segments.oldest(0).filter(|_| self.overflowed)
    }

    fn capacity_changed(&mut self, capacity: u64) {
        self.share = (capacity / SEGMENTS as u64).max(1);
    }
}
