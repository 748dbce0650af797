//! A cluster's result from its shards'. Amounts add up; for times and pauses, the worst shard's stands.

use crate::{Costs, Run};

macro_rules! combine {
    ($own:ident, $other:ident; sum: $($($sum:ident).+),*; max: $($($max:ident).+),*) => {
        $($own.$($sum).+ += $other.$($sum).+;)*
        $($own.$($max).+ = $own.$($max).+.max($other.$($max).+);)*
    };
}

fn add_costs(own: &mut Costs, other: &Costs) {
    combine!(own, other;
        sum: aof_bytes_written, aof_fsyncs, aof_rewrites, rdb_saves, rdb_saves_failed, rdb_bytes_last, disk_bytes_written,
            disk_bytes_peak, ram_peak, cpu_seconds_total, cpu_seconds.commands, cpu_seconds.cron, cpu_seconds.expiry,
            cpu_seconds.eviction, cpu_seconds.persistence;
        max: crash_loss_mean, crash_loss_max, crash_loss_seconds_mean, crash_loss_seconds_max, cow_bytes_peak, fork_us_max,
            child_seconds_max, restart_seconds, latency_us.p50, latency_us.p99, latency_us.p999, latency_us.max, stall_us_max,
            thread_utilization);
}

impl Run {
    /// Adds another shard's keys, memory and costs. Requests are counted by whoever routes them.
    pub fn with_shard(self, other: Self) -> Self {
        let mut own = self;
        let reclaimed = (own.expired_keys + other.expired_keys).max(1) as f64;
        own.reclaim_seconds_mean +=
            (other.reclaim_seconds_mean - own.reclaim_seconds_mean) * other.expired_keys as f64 / reclaimed;
        combine!(own, other;
            sum: keys, keys_with_ttl, evicted_keys, expired_keys, rejected_writes, stale_keys_mean, stale_keys_peak,
                stale_bytes_mean, stale_bytes_peak, used_memory, used_memory_peak, memory.server, memory.keys, memory.tables,
                memory.policies;
            max: reclaim_seconds_max);
        own.costs.iter_mut().zip(&other.costs).for_each(|(own, other)| add_costs(own, other));
        other.counters.into_iter().for_each(|(name, count)| *own.counters.entry(name).or_default() += count);
        own
    }
}
