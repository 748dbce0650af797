//! Redis's eviction pool: the best candidates of earlier samples.

use crate::{Sampler, Setup, Slot};
use std::hint::select_unpredictable;

const SIZE: usize = 16;

#[derive(Clone, Copy, Default)]
struct Candidate {
    name: u64,
    slot: Slot,
    db: u32,
}

/// Candidates by name. As in Redis, a score is never refreshed and a key may be in twice.
pub struct Pool {
    /// Candidates stay in their cells; an unused cell has the highest score.
    candidates: [Candidate; SIZE],
    scores: [u64; SIZE],
    /// Cell numbers, four bits each from the low end: `count` by rising score, then the unused ones.
    order: u64,
    count: u32,
    samples: u32,
    sampled: Vec<Slot>,
    shortlist: [(u64, Slot); SIZE],
}

impl Pool {
    pub fn new(setup: &Setup) -> Self {
        let (candidates, sampled, shortlist) = Default::default();
        Self {
            candidates,
            scores: [u64::MAX; SIZE],
            order: 0xFEDC_BA98_7654_3210,
            count: 0,
            samples: setup.samples,
            sampled,
            shortlist,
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
                        let (score, slot) = self.shortlist[index % SIZE];
                        self.offer(score, Candidate { name: keys.name(slot), slot, db: db as u32 });
                    }
                }
            }
            while self.count > 0 {
                self.count -= 1;
                let cell = self.cell(self.count);
                self.scores[cell] = u64::MAX;
                let Candidate { name, slot, db } = self.candidates[cell];
                if let Some(slot) = keys.find(db as usize, name, slot) {
                    let next = self.candidates[self.cell(self.count.saturating_sub(1))];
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
        Some(self.candidates[self.cell(self.count.checked_sub(1)?)].slot)
    }

    /// Lists those of up to `SIZE` sampled keys whose offer makes a difference, without branching on each.
    ///
    /// With at most one cell free, those are the keys above the lowest score or, if there is none, the first best.
    #[inline(always)]
    fn shortlist(&mut self, first: usize, mut score: impl FnMut(Slot) -> u64) -> usize {
        let (has_room, lowest) = (self.count < SIZE as u32 - 1, self.scores[self.cell(0)]);
        let (mut count, mut best) = (0, (0, self.sampled[first]));
        for &slot in self.sampled[first..].iter().take(SIZE) {
            let key = (score(slot), slot);
            self.shortlist[count % SIZE] = key;
            count += usize::from(has_room | (key.0 > lowest));
            best = select_unpredictable(key.0 > best.0, key, best);
        }
        self.shortlist[0] = select_unpredictable(count == 0, best, self.shortlist[0]);
        count.max(1)
    }

    #[inline]
    fn cell(&self, rank: u32) -> usize {
        (self.order >> (4 * rank)) as usize % SIZE
    }

    /// A newcomer goes below equal scores, so the older candidate wins a tie. A full pool drops its lowest.
    #[inline]
    fn offer(&mut self, score: u64, candidate: Candidate) {
        let is_full = self.count == SIZE as u32;
        let freed = if is_full { 0 } else { self.count };
        let cell = self.cell(freed);
        if is_full && score <= self.scores[cell] {
            return;
        }
        self.scores[cell] = score;
        self.candidates[cell] = candidate;
        self.count += u32::from(!is_full);
        let below = |rank: u32| (1u64 << (4 * rank)) - 1;
        let others = self.order & below(freed) | (self.order >> 4) & !below(freed);
        let is_lower = |rank: u32| self.scores[(others >> (4 * rank)) as usize % SIZE] < score;
        let rank = [8, 4, 2, 1].iter().fold(0, |rank, step| rank + step * u32::from(is_lower(rank + step - 1)));
        self.order = others & below(rank) | (cell as u64) << (4 * rank) | (others & !below(rank)) << 4;
    }
}
