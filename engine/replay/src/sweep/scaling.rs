//! From a run on a scaled workload to what it stands for.

use evictlab_reports::text::{count, points};
use evictlab_reports::{Run, Sample};
use evictlab_workloads::{Scale, Unscaled};

/// A sampled server with fewer keys than this evicts too coarsely.
const FEWEST_KEYS: u64 = 1000;
const LARGEST_ERROR: f64 = 0.01;

/// Multiplies a sample's counts up to the whole. Its queue and its disk are not a small copy of the whole's.
pub(crate) fn enlarge(result: &mut Run, one_in: u64) {
    let Run { misses_by_cause: causes, memory, .. } = result;
    let counts = [
        [&mut result.hits, &mut result.misses, &mut result.requests, &mut result.warmup_requests, &mut result.keys],
        [&mut causes.never_stored, &mut causes.evicted, &mut causes.expired, &mut causes.deleted, &mut causes.refused],
        [
            &mut result.keys_with_ttl,
            &mut result.evicted_keys,
            &mut result.expired_keys,
            &mut result.rejected_writes,
            &mut result.backend_reads,
        ],
        [
            &mut result.used_memory,
            &mut result.used_memory_peak,
            &mut result.stale_keys_peak,
            &mut result.stale_bytes_peak,
            &mut result.backend_reads_peak,
        ],
    ];
    let parts = [&mut memory.server, &mut memory.keys, &mut memory.tables, &mut memory.policies];
    let prefixes =
        result.prefixes.iter_mut().flat_map(|it| [&mut it.hits, &mut it.misses, &mut it.keys, &mut it.memory]);
    counts.into_iter().flatten().chain(parts).chain(prefixes).for_each(|count| *count *= one_in);
    for moment in &mut result.timeline {
        moment.used_memory *= one_in;
        moment.backend_reads_per_second *= one_in as f64;
    }
    [&mut result.stale_keys_mean, &mut result.stale_bytes_mean].into_iter().for_each(|mean| *mean *= one_in as f64);
    result.costs = result.costs.take().filter(|_| one_in == 1);
}

/// `totals` are the original workload's, where counting began and at the end. `groups` are the misses of equal
/// random parts of the keys.
///
/// One very popular key that chance picked or passed over moves the number of reads a lot, but nearly all its reads
/// hit. Misses are spread over many keys. So the misses are kept, and the reads are taken from the original.
pub(super) fn correct(result: &mut Run, scale: Scale, [before, end]: [Unscaled; 2], groups: &[u64]) {
    if !scale.picks_keys() {
        return;
    }
    enlarge(result, scale.one_in);
    let grown = |count: u64| (count as f64 * scale.growth).round() as u64;
    let (reads, picked_reads) = (grown(end.reads - before.reads), result.hits + result.misses);
    (result.warmup_requests, result.requests) = (grown(before.requests), grown(end.requests - before.requests));
    result.misses = result.misses.min(reads);
    result.hits = reads - result.misses;
    let settled = result.recording.as_mut().map(|recording| &mut recording.settled_hit_ratio);
    let over_time = result.timeline.iter_mut().map(|moment| &mut moment.hit_ratio);
    for ratio in
        [&mut result.hit_ratio, &mut result.byte_hit_ratio].into_iter().chain(settled).chain(over_time).flatten()
    {
        *ratio = (1.0 - (1.0 - *ratio) * picked_reads as f64 / reads as f64).max(0.0);
    }
    if scale.one_in > 1 {
        let (parts, mean) = (groups.len() as f64, groups.iter().sum::<u64>() as f64 / groups.len() as f64);
        let variance = groups.iter().map(|&misses| (misses as f64 - mean).powi(2)).sum::<f64>() * parts / (parts - 1.0);
        let hit_ratio_error = 2.0 * variance.sqrt() * scale.one_in as f64 / reads.max(1) as f64;
        result.sample = Some(Sample { one_in: scale.one_in, hit_ratio_error });
    }
}

pub(super) fn notes(result: &Run) -> Vec<String> {
    let Some(Sample { one_in, hit_ratio_error }) = result.sample else { return Vec::new() };
    let method = format!(
        "One key in {one_in} is replayed: a power of two, so that hash tables scale exactly. CPU, latency and persistence are left out."
    );
    let reason = match result.keys / one_in {
        ..FEWEST_KEYS => Some(format!("hold under {} keys", count(FEWEST_KEYS))),
        _ => (hit_ratio_error > LARGEST_ERROR).then(|| format!("may be off by over {}", points(LARGEST_ERROR))),
    };
    let warning =
        reason.map(|reason| format!("The sample is too small: some runs {reason}. Raise --sample, or leave it out."));
    [method].into_iter().chain(warning).collect()
}
