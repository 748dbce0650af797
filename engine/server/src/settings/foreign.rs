//! Redis's directives that this server does not have: which can be passed over, and which must stop the start.

use crate::glob;

/// Each restricts who may do what, unless it has the value beside it, or none.
const RESTRICTING: [(&str, Option<&str>); 14] = [
    ("user", None),
    ("aclfile", Some("")),
    ("rename-command", None),
    ("tls-port", Some("0")),
    ("unixsocketgroup", Some("")),
    ("socket-mark-id", Some("0")),
    ("replicaof", Some("no one")),
    ("slaveof", Some("no one")),
    ("cluster-enabled", Some("no")),
    ("min-replicas-to-write", Some("0")),
    ("min-slaves-to-write", Some("0")),
    ("maxmemory-clients", Some("0")),
    ("rdma-port", Some("0")),
    ("import-mode", Some("no")),
];

/// These tune features that are not here, or details that no client can rely on.
const HARMLESS: &str = "acl-pubsub-default acllog-* active-defrag-* activedefrag activerehashing always-show-logo \
    aof-disable-auto-gc aof-load-corrupt-* aof-timestamp-enabled *-incremental-fsync *cpulist array-* \
    availability-zone bind-source-addr busy-reply-threshold cluster-* commandlog-* crash-* daemonize disable-thp \
    dual-channel-* dynamic-hz enable-debug-command extended-redis-compatibility hash-seed hide-user-data-from-log \
    hll-* ignore-warnings io-threads* jemalloc-* key-memory-histograms latency-monitor-threshold latency-tracking-* \
    lazyfree-* list-compress-depth locale-collate log-*format lookahead lua-time-limit masterauth masteruser \
    max-new-* maxmemory-eviction-tenacity min-*-max-lag mptcp notify-keyspace-events oom-score-* prefetch-* \
    primaryauth primaryuser proc-title-template propagation-error-behavior rdb-del-sync-files rdb-version-check \
    rdma-* repl-* replica-* sanitize-dump-payload set-proc-title shutdown-timeout slave-* slot-migration-* slowlog-* \
    stream-* supervised syslog-* tls-* tracking-table-max-keys vset-*";

pub enum Foreign {
    Harmless,
    Restricting,
    Unknown,
}

/// CONFIG REWRITE adds such a line to every conf.
fn lets_anyone_do_anything(user: &str) -> bool {
    let words = user.split(' ').filter(|word| !["sanitize-payload", "alldbs"].contains(word));
    words.eq("default on nopass ~* &* +@all".split(' '))
}

pub fn classify(name: &str, value: &str) -> Foreign {
    if name == "user" && lets_anyone_do_anything(value) {
        return Foreign::Harmless;
    }
    match RESTRICTING.iter().find(|(known, _)| *known == name) {
        Some((_, Some(off))) if value.is_empty() || off.eq_ignore_ascii_case(value) => Foreign::Harmless,
        Some(_) => Foreign::Restricting,
        None if HARMLESS.split_whitespace().any(|it| glob::matches(it.as_bytes(), name.as_bytes())) => {
            Foreign::Harmless
        }
        None => Foreign::Unknown,
    }
}
