//! From a finished run to its result.
//!
//! The result joins the run's tally, the server's own statistics and the cost model, and converts the core's
//! microseconds and nanoseconds to the units that are reported.

use super::{Phase, Point, Run};
use evictlab_core::costs::{CostSummary, Cpu};
use evictlab_core::persistence::PersistenceSummary;
use evictlab_core::{Limit, Micros, SECOND};
use evictlab_results::{self as results, MemoryParts, Recording};

pub(super) fn share(part: u64, rest: u64) -> Option<f64> {
    (part + rest > 0).then(|| part as f64 / (part + rest) as f64)
}

/// Converts microseconds to seconds.
pub fn seconds(time: Micros) -> f64 {
    time as f64 / SECOND as f64
}

impl Run {
    /// The error describes a policy's failure.
    pub fn finish(&mut self, trace: &str) -> Result<results::Run, String> {
        if matches!(self.phase, Phase::Loading(..)) {
            self.finish_loading();
        }
        let policy_reports = self.server.policy_reports();
        self.tally.end = self.tally.point(self.server.now(), self.server.used_memory());
        let (spec, server) = (&self.spec, &self.server);
        let named =
            || [&spec.eviction, &spec.expiry].into_iter().map(|it| &it.policy.manifest.name).zip(&policy_reports);
        let log: Vec<_> =
            named().flat_map(|(name, report)| report.log.iter().map(move |line| format!("{name}: {line}"))).collect();
        if let Some(failure) = server.failure() {
            return Err(
                spec.describe(failure) + &log.last().map_or(String::new(), |line| format!(" (last logged: {line})"))
            );
        }
        let counters = named().flat_map(|(name, report)| {
            report.counters.iter().map(move |(counter, count)| (format!("{name}.{counter}"), *count))
        });
        let (counts, unreclaimed, memory) = (server.counts(), server.unreclaimed(), server.memory_use());
        let mut result = results::Run {
            trace: trace.into(),
            server: spec.profile.name.into(),
            policy: spec.eviction.label.clone(),
            clairvoyant: spec.eviction.policy.manifest.reads_future,
            expiry: spec.expiry.label.clone(),
            maxmemory: if let Limit::Bytes(bytes) = spec.limit { bytes } else { 0 },
            max_keys: if let Limit::Keys(keys) = spec.limit { keys } else { 0 },
            settings: spec.settings.listed().map(|(name, value)| (name.into(), value.into())).collect(),
            seed: spec.seed,
            warmup_requests: self.warmup_requests,
            keys: server.keys(),
            keys_with_ttl: server.keys_with_ttl(),
            evicted_keys: counts.evicted_keys,
            expired_keys: counts.expired_keys,
            rejected_writes: counts.rejected_writes,
            stale_keys_mean: unreclaimed.keys_mean,
            stale_keys_peak: unreclaimed.keys_peak,
            stale_bytes_mean: unreclaimed.bytes_mean,
            stale_bytes_peak: unreclaimed.bytes_peak,
            reclaim_seconds_mean: seconds(unreclaimed.wait_mean),
            reclaim_seconds_max: seconds(unreclaimed.wait_max),
            used_memory: server.used_memory(),
            used_memory_peak: counts.used_memory_peak,
            memory: MemoryParts {
                server: memory.server,
                keys: memory.keys,
                tables: memory.tables,
                policies: memory.policies,
            },
            costs: server.costs().map(|(costs, disk)| self.costs(&costs, &disk)),

            counters: counters.collect(),
            log,
            ..results::Run::default()
        };
        self.tally.report(&mut result);
        Ok(result)
    }

    fn costs(&self, costs: &CostSummary, disk: &PersistenceSummary) -> results::Costs {
        let Cpu { commands, cron, expiry, eviction, persistence } = costs.cpu;
        let [commands, cron, expiry, eviction, persistence] =
            [commands, cron, expiry, eviction, persistence].map(|ns| ns / 1e9);
        let [p50, p99, p999, max] = costs.latency.map(|ns| ns as f64 / 1e3);
        results::Costs {
            aof_bytes_written: disk.aof_bytes_written,
            aof_fsyncs: disk.aof_fsyncs,
            aof_rewrites: disk.aof_rewrites,
            rdb_saves: disk.rdb_saves,
            rdb_saves_failed: disk.rdb_saves_failed,
            rdb_bytes_last: disk.rdb_bytes_last,
            disk_bytes_written: disk.disk_bytes_written,
            disk_bytes_peak: disk.disk_bytes_peak,
            crash_loss_mean: disk.loss_writes.0,
            crash_loss_max: disk.loss_writes.1,
            crash_loss_seconds_mean: disk.loss_time.0 / 1e6,
            crash_loss_seconds_max: seconds(disk.loss_time.1),
            calibration: self.spec.calibration.label.clone(),
            cow_bytes_peak: disk.cow_bytes_peak,
            ram_peak: disk.ram_peak,
            fork_us_max: disk.fork_ns_max / 1e3,
            child_seconds_max: disk.child_ns_max / 1e9,
            restart_seconds: disk.restart_ns / 1e9,
            cpu_seconds: results::CpuSeconds { commands, cron, expiry, eviction, persistence },
            cpu_seconds_total: commands + cron + expiry + eviction + persistence,
            latency_us: results::Latency { p50, p99, p999, max },
            stall_us_max: costs.longest_stall as f64 / 1e3,
            thread_utilization: costs.utilization,
        }
    }

    /// What became of the refills. The other fields of the `Recording` have their defaults.
    pub fn refill_counts(&self) -> Recording {
        let super::Tally { refills_kept, refills_dropped, refills_supplied, unrefilled_misses, .. } = self.tally;
        Recording { refills_kept, refills_dropped, refills_supplied, unrefilled_misses, ..Recording::default() }
    }

    /// Whether any value was stored at the `value-size` setting.
    pub fn assumed_sizes(&self) -> bool {
        self.tally.sizeless > 0
    }

    /// Running totals at half way, at three quarters and at the end.
    pub fn later_quarters(&self) -> Option<[Point; 3]> {
        let points = &self.tally.timeline;
        let at = |quarters: usize| points.get((points.len() * quarters / 4).checked_sub(1)?).copied();
        Some([at(2)?, at(3)?, self.tally.end])
    }
}
