//! From a run on a scaled workload to what it stands for.

use evictlab_reports::Run;
use evictlab_workloads::{Scale, Unscaled};

/// `totals` are the original workload's, where counting began and at the end.
///
/// One very popular key that chance picked or passed over moves the number of reads a lot, but nearly all its reads
/// hit. Misses are spread over many keys. So the misses are kept, and the reads are taken from the original.
pub(super) fn correct(result: &mut Run, scale: Scale, [before, end]: [Unscaled; 2]) {
    if !scale.picks_keys() {
        return;
    }
    let grown = |count: u64| (count as f64 * scale.growth).round() as u64;
    let reads = grown(end.reads - before.reads);
    (result.warmup_requests, result.requests) = (grown(before.requests), grown(end.requests - before.requests));
    result.misses = result.misses.min(reads);
    result.hits = reads - result.misses;
    result.hit_ratio = (reads > 0).then(|| result.hits as f64 / reads as f64);
}
