//! The RAM that a server with a given limit needs, item by item.
//!
//! `maxmemory` is not all that a machine must hold: buffers, the allocator's fragmentation, the program itself and the
//! pages that a fork copies come on top.

use super::goal::Goal;
use crate::sweep::Outcome;
use evictlab_results::RamItem;
use evictlab_results::text::{bytes, count};
use evictlab_traces::Facts;

/// What a connection's two buffers come to under load.
const CLIENT_BYTES: u64 = 40 << 10;
/// Redis holds back AOF writes for this long while a sync is slow.
const AOF_BUFFER_SECONDS: f64 = 2.0;
/// The fragmentation ratio where no usable one was measured. It is an assumption, and is shown as one.
const ASSUMED_FRAGMENTATION: f64 = 1.2;
/// The code, stacks and allocator state of an empty server are resident but not in `used_memory`.
const PROGRAM_BYTES: u64 = 12 << 20;

/// The ratio and where it comes from, and whether it already covers the program.
fn fragmentation(goal: &Goal, facts: &Facts) -> (f64, String, bool) {
    // On a small server the ratio is mostly the program, which does not grow with the data. Under 1 it means swapping.
    let scales = |ratio: f64| ratio >= 1.0 && (ratio <= 2.0 || facts.used_memory >= Some(10 * PROGRAM_BYTES));
    match (goal.fragmentation, facts.fragmentation) {
        (Some(ratio), _) => (ratio, format!("given: a ratio of {ratio}"), false),
        (None, Some(ratio)) if scales(ratio) => (ratio, format!("measured: the server's own ratio of {ratio}"), true),
        (None, own) => {
            let why = own.map_or(String::new(), |own| {
                format!("; the server's own, {own}, does not scale, since it is small or swaps")
            });
            (ASSUMED_FRAGMENTATION, format!("assumed: a ratio of {ASSUMED_FRAGMENTATION}{why}"), false)
        }
    }
}

/// `copied` is the most that a fork copies, or `None` if the server never forks.
pub(super) fn items(
    outcome: &Outcome,
    copied: Option<u64>,
    may_save: bool,
    goal: &Goal,
    facts: &Facts,
) -> Vec<RamItem> {
    let (run, clients) = (&outcome.result, outcome.spec.settings.clients);
    let (limit, shards) = (run.maxmemory, outcome.spec.shards());
    let (overhead, tables) = ((run.memory.server + run.memory.policies) / shards, run.memory.tables / shards);
    let logged = run.costs.as_ref().map_or(0.0, |costs| costs.aof_bytes_written as f64 / run.seconds.max(1.0));
    let log_buffer = (AOF_BUFFER_SECONDS * logged) as u64 / shards;
    let buffers = clients * CLIENT_BYTES + log_buffer;
    let and_log = if log_buffer > 0 { ", and 2 s of the AOF" } else { "" };
    let (ratio, ratio_basis, covers_program) = fragmentation(goal, facts);
    let items = [
        ("data", limit.saturating_sub(overhead + tables), "counted: what maxmemory leaves for keys and values".into()),
        ("tables", tables, "counted".into()),
        ("server", overhead, "counted: the empty server and its statistics".into()),
        ("buffers", buffers, format!("assumed: {} clients at {}{and_log}", count(clients), bytes(CLIENT_BYTES))),
        ("fragmentation", ((limit + buffers) as f64 * (ratio - 1.0)) as u64, ratio_basis),
        (
            "program",
            if covers_program { 0 } else { PROGRAM_BYTES },
            if covers_program { "measured: part of that ratio" } else { "assumed: code and stacks" }.into(),
        ),
        (
            "copy-on-write",
            copied.unwrap_or(0),
            match copied {
                Some(copied) if copied == limit => "assumed: every page, since no fork could be modelled".into(),
                Some(_) if may_save => "modelled: one fork, as Redis saves by default; --set save= for none".into(),
                Some(_) => "modelled: the most that one fork copies".into(),
                None => "assumed: no AOF, no replica and no snapshots".into(),
            },
        ),
    ];
    items.into_iter().map(|(name, bytes, basis)| RamItem { name: name.into(), bytes, basis }).collect()
}
