//! What servers say about themselves, and what is lost where they will not say.

use crate::Address;
use crate::connection::Connection;
use evictlab_core::memory::HISTOGRAM_BYTES;
use evictlab_core::settings::{SPECS, current_name, parse_bytes};
use evictlab_workloads::Facts;
use evictlab_workloads::info::Info;
use evictlab_workloads::resp::Reply;
use std::io;

const OWN_COMMANDS: &str = "ping info monitor config|get memory|malloc-stats client|no-touch cluster|nodes";
const SCAN_COMMANDS: &str = "scan type pttl strlen memory|usage object|idletime object|freq";
const FEW_CALLS: u64 = 200;

/// The other primaries' addresses too, if the server is part of a cluster.
pub(crate) fn primaries(connection: &mut Connection, notes: &mut Vec<String>) -> io::Result<Vec<Address>> {
    let first = connection.address.clone();
    let is_cluster = connection.info()?.map(|info| info.text("cluster_enabled") == Some("1"));
    let nodes = if is_cluster == Some(false) { None } else { connection.text(&["CLUSTER", "NODES"])? };
    let Some(nodes) = nodes else {
        notes.extend(
            (is_cluster == Some(true))
                .then(|| "CLUSTER NODES is forbidden, so only this node of the cluster is recorded.".into()),
        );
        return Ok(vec![first]);
    };
    let tls = matches!(first, Address::Tcp { tls: true, .. });
    // A line is: id, ip:port@bus[,hostname], flags, primary, ping, pong, epoch, link, slots.
    let primary = |line: &str| {
        let [_, place, flags, _, _, _, _, _, _, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let has = |flag| flags.split(',').any(|it| it == flag);
        let (ip, port) = place.split('@').next()?.rsplit_once(':')?;
        let host = place.split(',').nth(1).filter(|name| !name.is_empty()).unwrap_or(ip);
        let address = if has("myself") {
            first.clone()
        } else {
            Address::Tcp { host: host.into(), port: port.parse().ok()?, tls }
        };
        (has("master") && !has("fail")).then_some(address)
    };
    let found: Vec<_> = nodes.lines().filter_map(primary).collect();
    Ok(if found.is_empty() { vec![first] } else { found })
}

/// The statistics of the commands that only recorders have used, this one or an earlier one.
fn own_footprint(info: &Info) -> u64 {
    let calls = |command: &str| {
        let statistics = info.text(&format!("cmdstat_{command}"))?;
        statistics.strip_prefix("calls=")?.split(',').next()?.parse::<u64>().ok()
    };
    // An application that used one of these would have used it more often than the recorder's probes have.
    let is_ours = |command: &&str| {
        OWN_COMMANDS.split(' ').any(|own| own == *command) && calls(command).is_some_and(|calls| calls <= FEW_CALLS)
    };
    let scanned = calls("memory|usage").unwrap_or(0);
    let is_of_a_scan = |command: &&str| {
        SCAN_COMMANDS.split(' ').any(|own| own == *command)
            && calls(command).is_some_and(|calls| calls <= scanned + FEW_CALLS)
    };
    HISTOGRAM_BYTES * info.tracked_commands().filter(|command| is_ours(command) || is_of_a_scan(command)).count() as u64
}

pub(crate) fn facts(connection: &mut Connection) -> io::Result<Facts> {
    let mut settings = Vec::new();
    let names =
        SPECS.iter().filter(|spec| spec.in_redis).map(|spec| spec.name).chain(["maxmemory", "maxmemory-policy"]);
    // Only by name: `CONFIG GET *` would fetch the passwords too.
    for name in names.map(|name| name.replace("-listpack-", "-*-")) {
        if let [name, value, ..] = connection.call(&["CONFIG", "GET", &name])?.items() {
            let text = |reply: &Reply| String::from_utf8_lossy(reply.bytes().unwrap_or_default()).into_owned();
            settings.push((current_name(&text(name)), text(value)));
        }
    }
    let has_wide_quantum =
        connection.text(&["MEMORY", "MALLOC-STATS"])?.map(|statistics| statistics.contains("Quantum size: 16"));
    let info = connection.text(&["INFO", "ALL"])?.map(|text| Info::parse(&text));
    let mut facts = info.as_ref().and_then(|info| info.facts().ok()).unwrap_or_default();
    facts.recorder_bytes = info.as_ref().map_or(0, own_footprint);
    facts.keys = facts.keys.or(info.as_ref().map(|_| 0));
    let losses = [
        (
            info.is_none(),
            "INFO is forbidden, so the server's version, its overhead and its own hit ratio are not known.",
        ),
        (
            settings.is_empty(),
            "CONFIG GET is forbidden, so settings that INFO does not show are taken to be the defaults.",
        ),
        (
            has_wide_quantum.is_none(),
            "MEMORY MALLOC-STATS is forbidden, so upstream's size classes are assumed (allocator).",
        ),
        (
            info.is_some_and(|info| info.text("role") == Some("slave")),
            "This server is a replica: it does not evict or expire by itself, and sees only its own reads.",
        ),
    ];
    facts.notes.extend(losses.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()));
    facts.settings.extend(settings);
    facts.settings.extend((has_wide_quantum == Some(true)).then(|| ("allocator".into(), "jemalloc-16".into())));
    Ok(facts)
}

/// A cluster is replayed as one server with all its primaries' memory.
pub(crate) fn combined(each: &[Facts]) -> Facts {
    let mut facts = each[0].clone();
    if each.len() > 1 {
        let limit = |facts: &Facts| {
            facts.settings.get("maxmemory").and_then(|text| parse_bytes(text).ok()).filter(|&bytes| bytes > 0)
        };
        facts.settings.insert("maxmemory".into(), each.iter().map(limit).sum::<Option<u64>>().unwrap_or(0).to_string());
        facts.used_memory = each.iter().map(|facts| facts.used_memory).sum();
        facts.recorder_bytes = each.iter().map(|facts| facts.recorder_bytes).sum();
        facts.keys = each.iter().map(|facts| facts.keys).sum();
        facts.primaries = Some(each.len() as u64);
        facts.notes.push(format!(
            "The cluster's {} primaries are replayed as one server, so every limit is their total.",
            each.len()
        ));
    }
    facts
}
