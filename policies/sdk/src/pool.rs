//! Redis's eviction pool: the best candidates of earlier samples.
//!
//! For each victim, Redis samples a few keys of every database and offers them to a short list
//! sorted by score. It then takes candidates from the top until one still exists. Good candidates
//! so outlive the sample that found them, which brings five samples close to exact LRU.
//!
//! Whether an offer is taken is unpredictable, so this keeps the same list without branching on
//! scores: candidates stay in fixed entries, and only their order, packed into one word, changes.

use crate::{Sampler, Setup, Slot};
use std::hint::select_unpredictable;

/// Candidates in the pool: Redis's `EVPOOL_SIZE`.
const SIZE: usize = 16;
/// Bits that an entry's number takes in `Pool::order`.
const ENTRY_BITS: u32 = SIZE.ilog2();
/// The order in which entry `n` has rank `n`.
const INITIAL_ORDER: u64 = 0xFEDC_BA98_7654_3210;

/// A sampled key and its score. The higher the score, the sooner the key is evicted.
#[derive(Clone, Copy, Default)]
struct Scored {
    score: u64,
    slot: Slot,
}

/// Redis keeps a candidate's name, so it also matches a key that was deleted and written again.
#[derive(Clone, Copy, Default)]
struct Candidate {
    name: u64,
    slot: Slot,
    db: u32,
}

/// The 16 best candidates for eviction. As in Redis, a score is never refreshed and a key may be in
/// twice.
pub struct Pool {
    /// Candidates stay in their entries; an unused entry has the highest score.
    candidates: [Candidate; SIZE],
    scores: [u64; SIZE],
    /// Entry numbers, four bits each from the low end: `count` by rising score, then the unused ones.
    order: u64,
    count: u32,
    samples: u32,
    sampled: Vec<Slot>,
    shortlist: [Scored; SIZE],
}

impl Pool {
    /// An empty pool that samples `setup.samples` keys at a time.
    pub fn new(setup: &Setup) -> Self {
        Self {
            candidates: Default::default(),
            scores: [u64::MAX; SIZE],
            order: INITIAL_ORDER,
            count: 0,
            samples: setup.samples,
            sampled: Vec::new(),
            shortlist: Default::default(),
        }
    }

    /// Samples `maxmemory-samples` keys of every database, and takes the candidate with the highest score.
    #[inline]
    pub fn victim<T: Clone + Default>(
        &mut self,
        keys: &mut Sampler<T>,
        mut score: impl FnMut(&mut T) -> u64,
    ) -> Option<Slot> {
        while (0..keys.databases()).any(|db| keys.count(db) > 0) {
            for db in 0..keys.databases() {
                keys.sample(db, self.samples, &mut self.sampled);
                for first in (0..self.sampled.len()).step_by(SIZE) {
                    for index in 0..self.shortlist(first, |slot| score(&mut keys[slot])) {
                        let Scored { score, slot } = self.shortlist[index % SIZE];
                        self.offer(score, Candidate { name: keys.name(slot), slot, db: db as u32 });
                    }
                }
            }
            // Take from the top, dropping candidates that have left since they were sampled.
            while self.count > 0 {
                self.count -= 1;
                let entry = self.entry(self.count);
                self.scores[entry] = u64::MAX;
                let Candidate { name, slot, db } = self.candidates[entry];
                if let Some(slot) = keys.find(db as usize, name, slot) {
                    let next = self.candidates[self.entry(self.count.saturating_sub(1))];
                    keys.prefetch_bucket(next.db as usize, next.name);
                    keys.prefetch(next.slot);
                    return Some(slot);
                }
            }
        }
        None
    }

    /// The slot that `victim` will name next, unless a better key turns up.
    #[inline]
    pub fn likely_victim(&self) -> Option<Slot> {
        let top_rank = self.count.checked_sub(1)?;
        Some(self.candidates[self.entry(top_rank)].slot)
    }

    /// Lists those of up to `SIZE` sampled keys whose offer makes a difference, without branching on each.
    ///
    /// With at most one entry free, those are the keys above the lowest score or, if there is none, the first best.
    #[inline(always)]
    fn shortlist(&mut self, first: usize, mut score: impl FnMut(Slot) -> u64) -> usize {
        let has_room = self.count < SIZE as u32 - 1;
        let lowest = self.scores[self.entry(0)];
        let mut count = 0;
        let mut best = Scored { score: 0, slot: self.sampled[first] };
        for &slot in self.sampled[first..].iter().take(SIZE) {
            // Every key is written, but the next overwrites it unless the count moves on.
            let key = Scored { score: score(slot), slot };
            self.shortlist[count % SIZE] = key;
            count += usize::from(has_room | (key.score > lowest));
            best = select_unpredictable(key.score > best.score, key, best);
        }
        self.shortlist[0] = select_unpredictable(count == 0, best, self.shortlist[0]);
        count.max(1)
    }

    /// The number of the entry at `rank`, where rank 0 has the lowest score.
    #[inline]
    fn entry(&self, rank: u32) -> usize {
        (self.order >> (ENTRY_BITS * rank)) as usize % SIZE
    }

    /// A newcomer goes below equal scores, so the older candidate wins a tie. A full pool drops its lowest.
    #[inline]
    fn offer(&mut self, score: u64, candidate: Candidate) {
        let is_full = self.count == SIZE as u32;
        let freed = if is_full { 0 } else { self.count };
        let entry = self.entry(freed);
        if is_full && score <= self.scores[entry] {
            return;
        }
        self.scores[entry] = score;
        self.candidates[entry] = candidate;
        self.count += u32::from(!is_full);

        // Take the entry out of the order, closing the gap.
        let below = |rank: u32| (1u64 << (ENTRY_BITS * rank)) - 1;
        let others = (self.order & below(freed)) | ((self.order >> ENTRY_BITS) & !below(freed));

        // Find its rank among the other 15 by a binary search without branches.
        let is_lower = |rank: u32| self.scores[(others >> (ENTRY_BITS * rank)) as usize % SIZE] < score;
        let rank = [8, 4, 2, 1].iter().fold(0, |rank, step| rank + step * u32::from(is_lower(rank + step - 1)));

        // Put it back at that rank, moving the higher ones up.
        let lower = others & below(rank);
        let higher = others & !below(rank);
        self.order = lower | ((entry as u64) << (ENTRY_BITS * rank)) | (higher << ENTRY_BITS);
    }
}
