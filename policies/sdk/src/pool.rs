//! Redis's eviction pool: the best candidates of earlier samples.

use crate::{Sampler, Setup, Slot};

const SIZE: usize = 16;

#[derive(Clone, Copy, Default)]
struct Candidate {
    score: u64,
    name: u64,
    slot: Slot,
    db: u32,
}

/// Candidates by name, lowest score first. As in Redis, a score is never refreshed and a key may be in twice.
pub struct Pool {
    candidates: [Candidate; SIZE],
    count: usize,
    samples: u32,
    sampled: Vec<Slot>,
}

impl Pool {
    pub fn new(setup: &Setup) -> Self {
        Self { candidates: Default::default(), count: 0, samples: setup.samples, sampled: Vec::new() }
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
                for index in 0..self.sampled.len() {
                    let slot = self.sampled[index];
                    self.offer(Candidate { score: score(&mut keys[slot]), name: keys.name(slot), slot, db: db as u32 });
                }
            }
            while self.count > 0 {
                self.count -= 1;
                let Candidate { name, slot, db, .. } = self.candidates[self.count];
                if let Some(slot) = keys.find(db as usize, name, slot) {
                    return Some(slot);
                }
            }
        }
        None
    }

    /// A newcomer goes below equal scores, so the older candidate wins a tie.
    #[inline]
    fn offer(&mut self, candidate: Candidate) {
        let place = self.candidates[..self.count].iter().take_while(|held| held.score < candidate.score).count();
        if self.count < SIZE {
            self.candidates.copy_within(place..self.count, place + 1);
            self.candidates[place] = candidate;
            self.count += 1;
        } else if place > 0 {
            self.candidates.copy_within(1..place, 0);
            self.candidates[place - 1] = candidate;
        }
    }
}
