//! The settings that only a live server has. The others are the core's.

use evictlab_config::{Kind, SPECS, Spec, current_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Anytime,
    AtStart,
    /// A file's path, which clients may change only under `enable-protected-configs`.
    Protected,
}

const fn int(min: i64, max: i64) -> Kind {
    Kind::Int { min, max }
}

const fn spec(name: &'static str, kind: Kind, default: &'static str, help: &'static str) -> Spec {
    Spec { name, kind, default, help, in_redis: true }
}

const fn own(name: &'static str, kind: Kind, default: &'static str, help: &'static str) -> Spec {
    Spec { in_redis: false, ..spec(name, kind, default, help) }
}

const INT_MAX: i64 = i32::MAX as i64;
const PERMISSION: Kind = Kind::Choice(&["no", "local", "yes"]);

#[rustfmt::skip]
const OWN: &[(Access, Spec)] = {
    use Access::*;
    &[
    (Anytime, spec("maxmemory", Kind::Bytes, "0", "The limit on `used_memory`; 0 is none")),
    (Anytime, spec("maxmemory-policy", Kind::Text, "noeviction", "A built-in policy or a module, with or without `volatile-`. At the start, also a plugin's path")),
    (Anytime, own("expiry-policy", Kind::Text, "redis", "The same, for finding dead keys")),
    (Anytime, own("shadow-policies", Kind::Text, "", "Up to 16 of `POLICY`, `POLICY@2gb` or `POLICY@50%`")),
    (Anytime, own("shadow-sampling", int(1, 1 << 20), "32", "Shadows see one key in this many")),
    (Anytime, own("plugin-time-limit", Kind::Duration, "1s", "The longest that one call into a wasm plugin may take")),
    (Anytime, own("plugin-memory-limit", Kind::Bytes, "2gb", "The most memory that a wasm plugin may take")),
    (AtStart, spec("bind", Kind::Text, "127.0.0.1 -::1", "IP addresses; `*` and `::*` are all. After `-`, one may be missing")),
    (AtStart, spec("port", int(0, 65_535), "6379", "0 turns TCP off")),
    (AtStart, spec("unixsocket", Kind::Text, "", "The path of a Unix socket")),
    (AtStart, spec("unixsocketperm", int(0, 777), "700", "Its permissions, in octal")),
    (AtStart, spec("tcp-backlog", int(0, INT_MAX), "511", "Connections that may wait to be accepted")),
    (Anytime, spec("tcp-keepalive", int(0, 32_767), "300", "Idle seconds before a peer is probed; 0 is never")),
    (Anytime, spec("protected-mode", Kind::Bool, "yes", "Without a password, refuse other machines")),
    (Anytime, spec("requirepass", Kind::Text, "", "The password. `CONFIG GET` never shows it")),
    (AtStart, spec("enable-module-command", PERMISSION, "no", "Who may use `MODULE LOAD` and `UNLOAD`")),
    (AtStart, spec("enable-protected-configs", PERMISSION, "no", "Who may change `dir` and `dbfilename`")),
    (Anytime, spec("maxclients", int(1, INT_MAX), "10000", "Connections at once")),
    (Anytime, spec("timeout", int(0, INT_MAX), "0", "Idle seconds before a client is dropped; 0 is never")),
    (Anytime, spec("proto-max-bulk-len", Kind::Bytes, "512mb", "The longest argument or string, from 1mb to 2gb")),
    (Anytime, spec("client-query-buffer-limit", Kind::Bytes, "1gb", "A client's unanswered requests, queued ones too; from 1mb")),
    (Anytime, spec("client-output-buffer-limit", Kind::Text, "normal 1gb 0 0", "A client's unsent replies: hard limit, soft limit and its seconds")),
    (AtStart, spec("databases", int(1, 1024), "16", "How many `SELECT` offers")),
    (Protected, spec("dir", Kind::Text, ".", "The folder of the data files, and of a relative `logfile`, `pidfile` or `unixsocket`")),
    (Protected, spec("dbfilename", Kind::Text, "dump.rdb", "The snapshot's name")),
    (AtStart, spec("appenddirname", Kind::Text, "appendonlydir", "The AOF's folder")),
    (AtStart, spec("appendfilename", Kind::Text, "appendonly.aof", "How the AOF's file names begin")),
    (Anytime, spec("aof-load-truncated", Kind::Bool, "yes", "Start even if the AOF's last record is cut short")),
    (Anytime, spec("shutdown-on-sigterm", Kind::Text, "default", "`SHUTDOWN`'s options for that signal. By default it saves if there are save points")),
    (Anytime, spec("shutdown-on-sigint", Kind::Text, "default", "The same, for Ctrl-C")),
    (AtStart, spec("logfile", Kind::Text, "", "Without one, the log goes to standard output")),
    (Anytime, spec("loglevel", Kind::Choice(&["debug", "verbose", "notice", "warning", "nothing"]), "notice", "The first three are the same")),
    (AtStart, spec("pidfile", Kind::Text, "", "Holds the process id while the server runs")),
    ]
};

/// The core's settings that only steer its model of Redis's timer.
const MODELLED: [&str; 1] = ["dynamic-hz"];

pub fn all() -> impl Iterator<Item = (Access, &'static Spec)> {
    let shared = SPECS.iter().filter(|spec| spec.in_redis && !MODELLED.contains(&spec.name));
    OWN.iter().map(|(access, spec)| (*access, spec)).chain(shared.map(|spec| (Access::Anytime, spec)))
}

pub fn named(name: &str) -> Option<(Access, &'static Spec)> {
    let name = current_name(name);
    all().find(|(_, spec)| spec.name == name)
}

/// The server's own settings, as a Markdown table.
pub fn reference() -> String {
    let row = |(access, spec): &(Access, Spec)| {
        let default = if spec.default.is_empty() { String::new() } else { format!("`{}`", spec.default) };
        let mark = if *access == Access::AtStart { " †" } else { "" };
        format!("| `{}`{mark} | {default} | {} |\n", spec.name, spec.help)
    };
    "| Setting | Default | Meaning |\n|---|---|---|\n".to_owned() + &OWN.iter().map(row).collect::<String>()
}
