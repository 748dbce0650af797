//! What a recording shows about one pattern of keys, and the verdict drawn from it.
//!
//! A pattern counts as refilled if its misses are often enough followed by a write, unless its hits are too. An
//! application that writes after hits is updating keys, not refilling them.

use super::MAX_WAIT;
use crate::Micros;

/// Counts of waits from a read to the next write, by the wait's length in bits.
#[derive(Clone, Copy, Default)]
pub(super) struct Waits([u64; 24]);

impl Waits {
    pub fn add(&mut self, wait: Micros) {
        self.0[(Micros::BITS - wait.min(MAX_WAIT).leading_zeros()) as usize] += 1;
    }

    pub fn count(&self) -> u64 {
        self.0.iter().sum()
    }

    fn within(&self, limit: Micros) -> u64 {
        self.0.iter().zip(0..).take_while(|&(_, bits)| 1 << bits >> 1 <= limit).map(|(count, _)| count).sum()
    }

    /// A wait that nine in ten are below.
    fn usual(&self) -> Micros {
        (0..24).map(|bits| (1 << bits) - 1).find(|&wait| self.within(wait) * 10 >= self.count() * 9).unwrap_or(MAX_WAIT)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// Writes that created a key just after a read had missed it.
    pub fills: Waits,
    /// Writes that created a key that nobody had asked for.
    pub unprompted_creations: u64,
    /// Reads of keys that had expired or been deleted.
    pub sure_misses: u64,
    pub sure_hits: u64,
    pub writes_after_sure_hits: Waits,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Verdict {
    /// Every key of the pattern is refilled, not only those seen to be.
    pub refilled: bool,
    /// The application writes after reads whether they hit or not, so no write is a fill.
    pub reads_then_writes: bool,
    /// A write this soon after a read that may have hit is taken for a fill.
    pub window: Micros,
}

impl Evidence {
    pub fn is_empty(&self) -> bool {
        self.fills.count() + self.unprompted_creations + self.sure_misses == 0
    }

    pub fn merge(&mut self, other: &Self) {
        for (ours, theirs) in
            [(&mut self.fills, other.fills), (&mut self.writes_after_sure_hits, other.writes_after_sure_hits)]
        {
            ours.0.iter_mut().zip(theirs.0).for_each(|(sum, count)| *sum += count);
        }
        self.unprompted_creations += other.unprompted_creations;
        self.sure_misses += other.sure_misses;
        self.sure_hits += other.sure_hits;
    }

    pub fn verdict(&self) -> Verdict {
        // A backend's slow replies take several times its usual ones.
        let (fills, window) = (self.fills.count(), (4 * self.fills.usual()).min(MAX_WAIT));
        let reads_then_writes = self.sure_hits >= 3 && 2 * self.writes_after_sure_hits.within(window) > self.sure_hits;
        // A few creations follow a read by chance, and a few deleted rows are read and not filled.
        let refilled = fills > 0 && 4 * fills >= self.sure_misses && 20 * fills >= self.unprompted_creations;
        Verdict { refilled: refilled && !reads_then_writes, reads_then_writes, window }
    }
}
