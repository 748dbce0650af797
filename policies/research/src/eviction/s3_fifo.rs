//! S3-FIFO (Yang et al., SOSP 2023): three FIFO queues, since most keys are never used twice.
//!
//! A new key enters a small queue. At its end, the key moves to the main queue if it had enough
//! hits, and otherwise becomes a ghost. A ghost that returns enters the main queue at once. There,
//! a key goes round again for each hit that it has counted.
//!
//! This is libCacheSim 0.3.5's variant: two hits promote, and until the first eviction the main
//! queue takes what the small one has no share for. A key too large for the small queue is refused,
//! but only when room is needed.

use super::admission::{Oversized, share};
use evictlab_sdk::abi::MISS;
use evictlab_sdk::{About, Eviction, Ghosts, Key, Micros, Queues, Report, Setting, Setup, Slot, SlotMap};

/// The queue in which new keys are on probation.
const SMALL: usize = 0;
/// The queue of keys that were promoted, or returned as ghosts.
const MAIN: usize = 1;
/// Hits that a key can count: two bits' worth, as in libCacheSim.
const MAX_HITS: u8 = 3;

/// `s3-fifo`: evicts from the small queue, unless that is empty or the main one is over its share.
#[derive(Default)]
pub struct S3Fifo {
    queues: Queues<2>,
    hits: SlotMap<u8>,
    ghosts: Ghosts,
    /// The incoming key was a ghost.
    returning: bool,
    has_evicted: bool,
    oversized: Oversized,
    promotion_hits: u8,
    promotions: u64,
    small_fraction: f64,
    ghost_fraction: f64,
    small_share: u64,
    main_share: u64,
    ghost_share: u64,
}

impl S3Fifo {
    /// Promotes keys from the end of the small queue until one has too few hits.
    #[inline(always)]
    fn small_victim(&mut self) -> Option<Slot> {
        while self.hits[self.queues.oldest(SMALL)?] >= self.promotion_hits {
            let slot = self.queues.oldest(SMALL)?;
            self.hits[slot] = 0;
            self.queues.move_to(MAIN, slot);
            self.promotions += 1;
        }
        self.queues.oldest(SMALL)
    }

    /// Sends keys round the main queue, for one hit each, until one has none left.
    fn main_victim(&mut self) -> Option<Slot> {
        while self.hits[self.queues.oldest(MAIN)?] > 0 {
            let slot = self.queues.oldest(MAIN)?;
            self.hits[slot] -= 1;
            self.queues.move_to(MAIN, slot);
        }
        self.queues.oldest(MAIN)
    }
}

impl Eviction for S3Fifo {
    const ABOUT: About = About::new("s3-fifo", "A small FIFO drops one-hit keys early; a large one keeps the rest")
        .paper("Yang et al., SOSP 2023")
        .key_bytes(16)
        .ghost_bytes(Ghosts::BYTES)
        .ignores(&[MISS])
        .settings(&[
            Setting::float("small-share", 0.1, 0.001, 0.9, "The small queue's share of the capacity"),
            Setting::float("ghost-share", 0.9, 0.0, 10.0, "Evicted keys remembered, as a share of the capacity"),
            Setting::int("promotion-hits", 2, 1, MAX_HITS as u32, "Hits that move a key to the main queue"),
        ]);

    fn new(setup: &Setup) -> Self {
        let [small_fraction, ghost_fraction, promotion_hits, ..] = setup.settings;
        let mut policy =
            Self { small_fraction, ghost_fraction, promotion_hits: promotion_hits as u8, ..Self::default() };
        policy.capacity_changed(setup.capacity);
        policy
    }

    #[inline(always)]
    fn incoming(&mut self, key: &Key) {
        self.returning = self.ghosts.remove(key.fingerprint).is_some();
        self.oversized.check(key.slot, key.size, self.small_share.saturating_sub(1));
    }

    fn refused(&mut self, _: &Key) {
        self.oversized.take();
    }

    #[inline(always)]
    fn inserted(&mut self, key: &Key) {
        let filling = !self.has_evicted && self.queues.size(SMALL) >= self.small_share;
        self.oversized.take();
        self.queues.push(if self.returning || filling { MAIN } else { SMALL }, key);
        self.hits[key.slot] = 0;
    }

    #[inline(always)]
    fn accessed(&mut self, key: &Key) {
        let hits = &mut self.hits[key.slot];
        *hits = (*hits + 1).min(MAX_HITS);
    }

    fn updated(&mut self, key: &Key) {
        self.queues.resize(key);
        self.accessed(key);
    }

    fn resized(&mut self, key: &Key) {
        self.queues.resize(key);
    }

    #[inline(always)]
    fn removed(&mut self, key: &Key) {
        let queue = self.queues.remove(key.slot);
        if queue == SMALL && key.was_evicted() {
            self.ghosts.push(key);
            self.ghosts.trim(self.ghost_share);
        }
    }

    #[inline(always)]
    fn victim(&mut self, _: Micros) -> Option<Slot> {
        if let Some(slot) = self.oversized.take() {
            return Some(slot);
        }
        self.has_evicted = true;
        let small = if self.queues.size(MAIN) > self.main_share { None } else { self.small_victim() };
        small.or_else(|| self.main_victim())
    }

    fn likely_victim(&self) -> Option<Slot> {
        self.queues.oldest(SMALL)
    }

    fn prefetch_stored(&self, slot: Slot) {
        self.hits.prefetch(slot);
    }

    fn prefetch_missing(&self, fingerprint: u64) {
        self.ghosts.prefetch(fingerprint);
    }

    fn capacity_changed(&mut self, capacity: u64) {
        self.small_share = share(capacity, self.small_fraction);
        self.ghost_share = share(capacity, self.ghost_fraction);
        self.main_share = capacity - self.small_share;
    }

    fn ghosts(&self) -> u32 {
        self.ghosts.count()
    }

    fn report(&self, report: &mut Report) {
        report.counter("promotions", self.promotions);
    }
}
