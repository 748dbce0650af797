//! Every setting, declared once. Those that Redis has keep its name, range and default.

use super::{Kind, Spec};

const INT_MAX: i64 = i32::MAX as i64;

const fn int(min: i64, max: i64) -> Kind {
    Kind::Int { min, max }
}

const fn redis(name: &'static str, kind: Kind, default: &'static str, help: &'static str) -> Spec {
    Spec { name, kind, default, help, in_redis: true }
}

const fn own(name: &'static str, kind: Kind, default: &'static str, help: &'static str) -> Spec {
    Spec { name, kind, default, help, in_redis: false }
}

#[rustfmt::skip]
pub const SPECS: &[Spec] = &[
    redis("maxmemory-samples", int(1, 4096), "5", "Keys sampled for each victim. Redis 8 and Valkey allow at most 64"),
    redis("lfu-log-factor", int(0, INT_MAX), "10", "How slowly the LFU counter rises"),
    redis("lfu-decay-time", int(0, INT_MAX), "1", "Idle minutes that take one off the LFU counter; 0 is never"),
    redis("hz", Kind::Clamped { min: 1, max: 500 }, "10", "Ticks of the server's timer a second"),
    redis("dynamic-hz", Kind::Bool, "yes", "Double `hz` while there are over 200 clients for each tick (not Valkey)"),
    redis("active-expire-effort", int(1, 10), "1", "How hard the timer looks for dead keys"),
    redis("save", Kind::SavePoints, "", "When to snapshot, such as `3600 1 300 100`. A conf without it means Redis's own default"),
    redis("rdbcompression", Kind::Bool, "yes", "Compress values in snapshots"),
    redis("rdbchecksum", Kind::Bool, "yes", "Checksum snapshots"),
    redis("stop-writes-on-bgsave-error", Kind::Bool, "yes", "Refuse writes after a snapshot fails"),
    redis("appendonly", Kind::Bool, "no", "Log every write to the AOF"),
    redis("appendfsync", Kind::Choice(&["always", "everysec", "no"]), "everysec", "When the AOF is synced"),
    redis("no-appendfsync-on-rewrite", Kind::Bool, "no", "Skip syncs while a snapshot or a rewrite runs"),
    redis("auto-aof-rewrite-percentage", int(0, INT_MAX), "100", "The growth at which the AOF is rewritten; 0 is never"),
    redis("auto-aof-rewrite-min-size", Kind::Bytes, "64mb", "A smaller AOF is not rewritten"),
    redis("aof-use-rdb-preamble", Kind::Bool, "yes", "Rewrite the AOF as a snapshot, and not as commands"),
    redis("latency-tracking", Kind::Bool, "yes", "Costs 24,688 bytes for each distinct command"),
    redis("hash-max-listpack-entries", int(0, i64::MAX), "512", "The most fields of a compact hash"),
    redis("hash-max-listpack-value", Kind::Bytes, "64", "The longest field or value of a compact hash"),
    redis("set-max-intset-entries", int(0, i64::MAX), "512", "The most members of a compact set of integers"),
    redis("set-max-listpack-entries", int(0, i64::MAX), "128", "The most members of a compact set (not Redis 7.0)"),
    redis("set-max-listpack-value", Kind::Bytes, "64", "The longest member of a compact set (not Redis 7.0)"),
    redis("zset-max-listpack-entries", int(0, i64::MAX), "128", "The most members of a compact sorted set"),
    redis("zset-max-listpack-value", Kind::Bytes, "64", "The longest member of a compact sorted set"),
    redis("list-max-listpack-size", int(-INT_MAX, INT_MAX), "-2", "Elements in a list node, or -1 to -5 for 4 to 64 kB"),
    own("allocator", Kind::Choice(&["jemalloc", "jemalloc-16", "libc"]), "jemalloc", "Size classes. Debian's and Ubuntu's builds have `jemalloc-16`"),
    own("extra-memory", Kind::Bytes, "0", "All that clients, scripts, backlogs and command statistics add to the empty server. A recording, or `--info` with `--snapshot`, sets it"),
    own("clients", int(1, 1_000_000), "50", "Connections: they bound how many writes share a sync. INFO or a recording sets it"),
    own("pipeline", int(1, 100_000), "1", "Commands that a client sends at once. INFO or a recording sets it"),
    own("compressed-percent", int(1, 100), "100", "What compression leaves of a value's bytes. A recording, log or snapshot sets it"),
    own("disk-fails-at", Kind::Duration, "0", "From this long after the start, every write to the disk fails; 0 is never"),
    own("key-length", int(1, 1 << 20), "16", "Bytes in a key's name, where the trace has only numbers"),
    own("value-size", Kind::Bytes, "100", "Bytes in a value, where the trace has no sizes"),
    own("request-rate", int(1, 100_000_000), "10000", "Requests a second, where the trace has no times"),
    own("on-miss", Kind::Choice(&["fill", "recorded", "mutex", "logical-expiry"]), "fill", "`fill`: the application refills keys that miss. `recorded`: replay the trace's writes and no others. `mutex`: one reader refills and the others wait. `logical-expiry`: they get the old value"),
    own("starting-keys", Kind::Choice(&["auto", "none", "inferred"]), "auto", "For a MONITOR log without a snapshot: whether keys that are read but not filled were there from the start"),
    own("refill", Kind::Text, "", "Patterns of keys that the application refills, even if the recording does not show it"),
    own("no-refill", Kind::Text, "", "Patterns of keys that nothing refills, such as `session:* lock:*`"),
    own("plugin-time-limit", Kind::Duration, "5s", "The longest that one call into a wasm plugin may take"),
    own("plugin-memory-limit", Kind::Bytes, "2gb", "The most memory that a wasm plugin may take in one run"),
    // From here on, a setting turns on the layer around the cache.
    own("backend-latency", Kind::Duration, "0", "How long the database behind the cache takes for a read or a write"),
    own("backend-concurrency", int(0, 1_000_000), "0", "How many it serves at once; 0 is any number"),
    own("backend-queue", int(0, 1_000_000), "100000", "How many may wait for it. Further requests are shed"),
    own("miss-guard", Kind::Choice(&["none", "cache-null", "bloom"]), "none", "What keeps reads of rows that exist nowhere from the backend"),
    own("null-ttl", Kind::Duration, "60s", "How long a cached null lives; 0 is for ever"),
    own("bloom-error-rate", Kind::Share, "1%", "The filter's false positives"),
    own("ttl-jitter", Kind::Share, "0%", "Each write and fill gets up to this much more TTL"),
    own("on-write", Kind::Choice(&["set", "delete-then-write", "write-then-delete", "double-delete", "mutex", "rw-lock", "queue", "binlog", "write-through", "write-back"]), "set", "How a write reaches the backend and the cache"),
    own("delete-delay", Kind::Duration, "500ms", "From the end of a write to the second delete of `double-delete`"),
    own("binlog-delay", Kind::Duration, "100ms", "From the end of a write to the delete of `binlog`, and between its retries"),
    own("write-back-delay", Kind::Duration, "1s", "How long `write-back` holds a write in the cache alone"),
    own("write-queues", int(1, 1_000_000), "64", "The queues of `on-write=queue`, which keys share"),
    own("failed-deletes", Kind::Share, "0%", "The share of an application's deletes that never reach the cache"),
    own("shards", int(1, 1000), "1", "Primaries of a cluster, each with its own `maxmemory`"),
    own("replicas", int(0, 100), "0", "Replicas of each primary"),
    own("replication-lag", Kind::Duration, "1ms", "How far a replica is behind"),
    own("read-from", Kind::Choice(&["primary", "replicas"]), "primary", "Where strings are read"),
    own("replication-bandwidth", Kind::Bytes, "125m", "Bytes a second for a full sync"),
    own("restart-at", Kind::Duration, "0", "This long after the start, the first shard's machine crashes and restarts; 0 is never"),
    own("restart-from", Kind::Choice(&["disk", "cold"]), "disk", "`disk`: with what `save` and `appendonly` have left. `cold`: empty"),
    own("restart-time", Kind::Duration, "1s", "From the crash until loading begins"),
    own("fail-at", Kind::Duration, "0", "This long after the start, the first shard's primary falls silent for good; 0 is never"),
    own("down-after", Kind::Duration, "30s", "Sentinel's `down-after-milliseconds`"),
    own("sentinels", int(1, 100), "3", "How many watch the primary"),
    own("sentinels-lost", int(0, 100), "0", "How many fail with it"),
    own("quorum", int(1, 100), "2", "How many must agree that it is down"),
    own("promotion-time", Kind::Duration, "1250ms", "From their agreement until clients write to the new primary"),
];

/// The settings of the layer around the cache.
pub fn around_the_cache() -> impl Iterator<Item = &'static Spec> {
    SPECS.iter().skip_while(|spec| spec.name != "backend-latency")
}

/// Names that Redis used before 7.0 and still accepts.
pub fn current_name(name: &str) -> String {
    name.to_ascii_lowercase().replace("-ziplist-", "-listpack-")
}
