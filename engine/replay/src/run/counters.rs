//! The counts that each request adds to, as one value that can be subtracted and weighted.

use std::iter::Sum;

/// Totals of reads and their bytes. `T` is `u64` for what was counted, and `f64` for a weighted estimate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters<T> {
    /// Reads that found their key.
    pub hits: T,
    /// Reads that missed, by cause: evicted, expired, deleted, never stored, refused.
    pub misses: [T; 5],
    /// Bytes of the values that hits returned.
    pub hit_bytes: T,
    /// Bytes of the values that misses wanted, as far as the trace gives their sizes.
    pub miss_bytes: T,
    /// Reads that went to the database behind the cache.
    pub backend_reads: T,
    /// A recording's writes that were fills, which are no requests.
    pub recorded_fills: T,
}

impl<T: Copy + Sum> Counters<T> {
    /// The misses of all five causes together.
    pub fn all_misses(&self) -> T {
        self.misses.iter().copied().sum()
    }

    /// Applies `how` to each count and its like in `other`.
    pub fn combine<U: Copy>(self, other: Counters<U>, how: impl Fn(T, U) -> T) -> Self {
        Self {
            hits: how(self.hits, other.hits),
            misses: std::array::from_fn(|cause| how(self.misses[cause], other.misses[cause])),
            hit_bytes: how(self.hit_bytes, other.hit_bytes),
            miss_bytes: how(self.miss_bytes, other.miss_bytes),
            backend_reads: how(self.backend_reads, other.backend_reads),
            recorded_fills: how(self.recorded_fills, other.recorded_fills),
        }
    }
}

impl Counters<f64> {
    /// Adds `counts`, each multiplied by `weight`.
    pub fn add(&mut self, counts: Counters<u64>, weight: f64) {
        *self = self.combine(counts, |sum, count| sum + weight * count as f64);
    }
}
