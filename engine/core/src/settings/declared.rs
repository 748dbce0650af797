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
    redis("active-expire-effort", int(1, 10), "1", "How hard the timer looks for dead keys"),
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
    own("extra-memory", Kind::Bytes, "0", "What clients, scripts and backlogs add to the empty server. A recording, or `--info` with `--snapshot`, sets it"),
    own("key-length", int(1, 1 << 20), "16", "Bytes in a key's name, where the trace has only numbers"),
    own("value-size", Kind::Bytes, "100", "Bytes in a value, where the trace has no sizes"),
    own("request-rate", int(1, 100_000_000), "10000", "Requests a second, where the trace has no times"),
    own("on-miss", Kind::Choice(&["fill", "recorded"]), "fill", "`fill`: the application refills keys that miss. `recorded`: replay the trace's writes and no others"),
    own("starting-keys", Kind::Choice(&["auto", "none", "inferred"]), "auto", "For a MONITOR log without a snapshot: whether keys that are read but not filled were there from the start"),
    own("refill", Kind::Text, "", "Patterns of keys that the application refills, even if the recording does not show it"),
    own("no-refill", Kind::Text, "", "Patterns of keys that nothing refills, such as `session:* lock:*`"),
    own("expire-visit-ns", int(1, 1_000_000), "400", "Modelled time to test one key. It turns the expiry cycle's time cap into work"),
    own("expire-delete-ns", int(1, 1_000_000), "1600", "Modelled time to delete one dead key"),
    own("plugin-time-limit", Kind::Duration, "5s", "The longest that one call into a wasm plugin may take"),
    own("plugin-memory-limit", Kind::Bytes, "2gb", "The most memory that a wasm plugin may take in one run"),
];

/// Names that Redis used before 7.0 and still accepts.
pub fn current_name(name: &str) -> String {
    name.to_ascii_lowercase().replace("-ziplist-", "-listpack-")
}
