//! The layer's settings, in the types that it works with, and which of them contradict each other.

use crate::Error;
use evictlab_config::{Settings, around_the_cache};
use evictlab_core::Micros;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnMiss {
    /// The trace's own writes are the only fills.
    Recorded,
    Fill,
    Mutex,
    LogicalExpiry,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnWrite {
    Set,
    DeleteThenWrite,
    WriteThenDelete,
    DoubleDelete,
    Mutex,
    RwLock,
    Queue,
    Binlog,
    WriteThrough,
    WriteBack,
}

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub on_miss: OnMiss,
    pub on_write: OnWrite,
    /// In milliseconds, if nulls are cached.
    pub null_ttl: Option<u64>,
    pub jitter: f64,
    /// That of `double-delete`, `binlog` or `write-back`.
    pub delay: Micros,
    pub write_queues: u64,
    pub failed_deletes: f64,
}

/// About 12 days. Longer delays would outlast any trace, and could overflow the clock.
const LONGEST_DELAY: Micros = 1 << 40;

pub(super) fn delay(settings: &Settings, name: &str) -> Micros {
    settings.duration(name).min(LONGEST_DELAY)
}

impl Options {
    pub fn new(settings: &Settings) -> Self {
        let (on_write, delay_name) = match settings.text("on-write") {
            "delete-then-write" => (OnWrite::DeleteThenWrite, None),
            "write-then-delete" => (OnWrite::WriteThenDelete, None),
            "double-delete" => (OnWrite::DoubleDelete, Some("delete-delay")),
            "mutex" => (OnWrite::Mutex, None),
            "rw-lock" => (OnWrite::RwLock, None),
            "queue" => (OnWrite::Queue, None),
            "binlog" => (OnWrite::Binlog, Some("binlog-delay")),
            "write-through" => (OnWrite::WriteThrough, None),
            "write-back" => (OnWrite::WriteBack, Some("write-back-delay")),
            _ => (OnWrite::Set, None),
        };
        Self {
            on_miss: match settings.text("on-miss") {
                "recorded" => OnMiss::Recorded,
                "mutex" => OnMiss::Mutex,
                "logical-expiry" => OnMiss::LogicalExpiry,
                _ => OnMiss::Fill,
            },
            on_write,
            null_ttl: (settings.text("miss-guard") == "cache-null").then(|| delay(settings, "null-ttl").div_ceil(1000)),
            jitter: settings.share("ttl-jitter"),
            delay: delay_name.map_or(0, |name| delay(settings, name)),
            write_queues: settings.int("write-queues") as u64,
            failed_deletes: settings.share("failed-deletes"),
        }
    }
}

/// Any of its settings turns the layer on, even at its default, so that every run of a sweep has its figures.
pub fn is_on(settings: &Settings) -> bool {
    around_the_cache().any(|spec| settings.0.contains_key(spec.name))
        || ["mutex", "logical-expiry"].contains(&settings.text("on-miss"))
}

/// Whether the layer, if it is on, only counts: everything in it takes no time, as without it.
pub(super) fn has_only_defaults(settings: &Settings) -> bool {
    around_the_cache().all(|spec| settings.text(spec.name) == spec.default) && !is_on(&without_layer(settings))
}

/// The same, but for the settings from `backend-latency` down.
pub fn without_layer(settings: &Settings) -> Settings {
    let mut settings = settings.clone();
    around_the_cache().for_each(|spec| _ = settings.0.remove(spec.name));
    settings
}

type Test = fn(&Settings) -> bool;

fn has_latency(settings: &Settings) -> bool {
    settings.duration("backend-latency") > 0
}

/// Settings that do nothing without another, the test for that, and its name.
const NEEDS: [(&[&str], Test, &str); 13] = [
    (&["backend-concurrency"], has_latency, "backend-latency"),
    (&["backend-queue"], |it| it.int("backend-concurrency") > 0, "backend-concurrency"),
    (&["null-ttl"], |it| it.text("miss-guard") == "cache-null", "miss-guard=cache-null"),
    (&["bloom-error-rate"], |it| it.text("miss-guard") == "bloom", "miss-guard=bloom"),
    (&["delete-delay"], |it| it.text("on-write") == "double-delete", "on-write=double-delete"),
    (&["binlog-delay"], |it| it.text("on-write") == "binlog", "on-write=binlog"),
    (&["write-back-delay"], |it| it.text("on-write") == "write-back", "on-write=write-back"),
    (&["write-queues"], |it| it.text("on-write") == "queue", "on-write=queue"),
    (
        &["failed-deletes"],
        |it| !["set", "write-through", "write-back"].contains(&it.text("on-write")),
        "an on-write that deletes, such as write-then-delete",
    ),
    (&["replication-bandwidth"], |it| it.int("replicas") > 0, "replicas"),
    (
        &["replication-lag"],
        |it| it.text("read-from") == "replicas" || it.duration("fail-at") > 0,
        "read-from=replicas or fail-at",
    ),
    (&["restart-from", "restart-time"], |it| it.duration("restart-at") > 0, "restart-at"),
    (
        &["down-after", "sentinels", "sentinels-lost", "quorum", "promotion-time"],
        |it| it.duration("fail-at") > 0,
        "fail-at",
    ),
];

/// What no run can have, and what to say of it.
const CONTRADICTIONS: [(Test, &str); 9] = [
    (
        |it| it.duration("fail-at") > 0 && it.int("replicas") == 0,
        "fail-at needs a replica to promote; set replicas=1, or use restart-at",
    ),
    (
        |it| it.text("read-from") == "replicas" && it.int("replicas") == 0,
        "read-from=replicas needs some; set replicas=1",
    ),
    (
        |it| it.duration("fail-at") > 0 && it.duration("restart-at") > 0,
        "a run has one fault; give fail-at or restart-at, not both",
    ),
    (|it| it.int("quorum") > it.int("sentinels"), "quorum is above sentinels, so they could never agree; lower it"),
    (|it| it.int("sentinels-lost") > it.int("sentinels"), "sentinels-lost is above sentinels; lower it"),
    (
        |it| !(1e-9..=0.5).contains(&it.share("bloom-error-rate")),
        "no filter has that bloom-error-rate; give one above 0% and up to 50%",
    ),
    (
        |it| it.bytes("replication-bandwidth") == 0,
        "nothing is sent at a replication-bandwidth of 0; give bytes a second, such as 125m",
    ),
    (
        |it| it.text("on-miss") == "mutex" && !has_latency(it),
        "with an instant backend nobody waits, so on-miss=mutex would show nothing; set backend-latency",
    ),
    (
        |it| {
            it.text("on-miss") == "recorded" && (it.text("on-write") != "set" || it.text("miss-guard") == "cache-null")
        },
        "on-miss=recorded makes no fills, so on-write and cached nulls have nothing to work with; use on-miss=fill",
    ),
];

/// `all` are a sweep's combinations. A setting may be idle in some of them, but not in all.
pub fn check_settings(all: &[Settings]) -> Result<(), Error> {
    if let Some((_, problem)) = CONTRADICTIONS.iter().find(|(holds, _)| all.iter().any(holds)) {
        return Err(Error((*problem).into()));
    }
    for (names, is_used, needed) in NEEDS {
        let is_changed = |name: &str| all.iter().any(|it| it.text(name) != Settings::default().text(name));
        if let Some(name) = names.iter().find(|name| is_changed(name) && !all.iter().any(is_used)) {
            return Err(Error(format!("{name} does nothing without {needed}; set that too, or leave it out")));
        }
    }
    let may_go_stale = |it: &Settings| {
        let is_late = ["binlog", "write-back"].contains(&it.text("on-write")) || it.share("failed-deletes") > 0.0;
        has_latency(it)
            || is_late
            || it.text("read-from") == "replicas"
            || it.duration("fail-at").max(it.duration("restart-at")) > 0
    };
    if all.iter().any(|it| it.text("on-write") != "set") && !all.iter().any(may_go_stale) {
        return Err(Error("with an instant backend no read can overlap a write, so on-write would show only zeros; set backend-latency".into()));
    }
    Ok(())
}
