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
    own("on-miss", Kind::Choice(&["fill", "recorded"]), "fill", "`fill`: the application refills keys that miss. `recorded`: replay the trace's writes and no others"),
    own("starting-keys", Kind::Choice(&["auto", "none", "inferred"]), "auto", "For a MONITOR log without a snapshot: whether keys that are read but not filled were there from the start"),
    own("refill", Kind::Text, "", "Patterns of keys that the application refills, even if the recording does not show it"),
    own("no-refill", Kind::Text, "", "Patterns of keys that nothing refills, such as `session:* lock:*`"),
    own("plugin-time-limit", Kind::Duration, "5s", "The longest that one call into a wasm plugin may take"),
    own("plugin-memory-limit", Kind::Bytes, "2gb", "The most memory that a wasm plugin may take in one run"),
];

/// Names that Redis used before 7.0 and still accepts.
pub fn current_name(name: &str) -> String {
    name.to_ascii_lowercase().replace("-ziplist-", "-listpack-")
}
