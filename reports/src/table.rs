//! The terminal's table. What all runs share goes above it; what differs gets a column.

use crate::text::{bytes, count, grid, inert, percent, seconds};
use crate::{Results, Run};
use std::collections::BTreeSet;

/// Repeat runs of a sampled policy differ by about this much, so a smaller lead is a tie.
const TIE: f64 = 0.0005;

type Cell<'a> = Box<dyn Fn(&Run) -> String + 'a>;

fn column<'a>(name: &str, cell: impl Fn(&Run) -> String + 'a) -> (String, Cell<'a>) {
    (name.into(), Box::new(cell))
}

fn limit(run: &Run) -> String {
    match (run.maxmemory, run.max_keys) {
        (0, 0) => "none".into(),
        (0, keys) => format!("{} keys", count(keys)),
        (maxmemory, _) => bytes(maxmemory),
    }
}

fn ratio(ratio: Option<f64>) -> String {
    ratio.map_or("no reads".into(), percent)
}

/// A clairvoyant policy is a bound, not a choice, and one that refuses writes is not a working cache.
fn score(run: &Run) -> Option<f64> {
    let settled = run.recording.as_ref().map_or(run.hit_ratio, |recording| recording.settled_hit_ratio);
    settled.filter(|_| !run.clairvoyant && (run.rejected_writes == 0 || run.server == "ideal"))
}

/// Whether the run beats another at its limit, and none beats it.
fn is_best(run: &Run, runs: &[&Run]) -> bool {
    let rivals = || runs.iter().filter(|other| (other.maxmemory, other.max_keys) == (run.maxmemory, run.max_keys));
    score(run).is_some_and(|own| {
        rivals().all(|other| score(other).is_none_or(|theirs| theirs <= own + TIE))
            && rivals().any(|other| !other.clairvoyant && score(other).is_none_or(|theirs| theirs < own - TIE))
    })
}

fn set_up<'a>(runs: &[&'a Run]) -> Vec<(String, Cell<'a>)> {
    let mut columns = vec![
        column("server", |run| run.server.clone()),
        column("limit", limit),
        column("policy", |run| run.policy.clone()),
        column("expiry", |run| run.expiry.clone()),
    ];
    let settings: BTreeSet<_> = runs.iter().flat_map(|run| run.settings.keys()).collect();
    columns.extend(
        settings
            .into_iter()
            .map(|name| column(name, move |run| run.settings.get(name).map_or("-".into(), String::clone))),
    );
    columns.push(column("seed", |run| run.seed.to_string()));
    columns
}

fn figures<'a>(runs: &'a [&'a Run], swept: &[&str]) -> Vec<(String, Cell<'a>)> {
    let mark = move |run: &Run| if is_best(run, runs) { "* " } else { "" };
    let recordings = || runs.iter().filter_map(|run| run.recording.as_ref());
    let mut columns = Vec::new();
    if recordings().any(|recording| !recording.as_recorded) {
        columns.push(column("hit ratio", |run| ratio(run.hit_ratio)));
        columns.push(column("settled", move |run| {
            let settled = run.recording.as_ref().and_then(|recording| recording.settled_hit_ratio);
            settled.map_or("too short".into(), |settled| format!("{}{}", mark(run), percent(settled)))
        }));
    } else {
        columns.push(column("hit ratio", move |run| format!("{}{}", mark(run), ratio(run.hit_ratio))));
    }
    if recordings().any(|recording| recording.as_recorded && recording.observed_hit_ratio.is_some()) {
        let observed =
            |run: &Run| run.recording.as_ref().filter(|it| it.as_recorded).and_then(|it| it.observed_hit_ratio);
        columns.push(column("observed", move |run| observed(run).map_or(String::new(), percent)));
    }
    columns.extend([
        column("byte hits", |run| run.byte_hit_ratio.map_or("-".into(), percent)),
        column("keys", |run| count(run.keys)),
        column("memory", |run| bytes(run.used_memory)),
        column("evicted", |run| count(run.evicted_keys)),
        column("expired", |run| count(run.expired_keys)),
        column("refused", |run| count(run.rejected_writes)),
    ]);
    if swept.iter().any(|name| ["expiry", "hz", "active-expire-effort"].contains(name)) {
        columns.push(column("dead keys", |run| count(run.stale_keys_mean.round() as u64)));
        columns.push(column("dead bytes", |run| bytes(run.stale_bytes_mean as u64)));
        columns.push(column("reclaimed in", |run| seconds(run.reclaim_seconds_mean)));
    }
    columns
}

fn one_trace(runs: &[&Run]) -> String {
    let first = runs[0];
    let is_swept = |(name, cell): &(String, Cell)| name == "policy" || runs.iter().any(|run| cell(run) != cell(first));
    let (mut columns, shared): (Vec<_>, Vec<_>) = set_up(runs).into_iter().partition(is_swept);
    let shared: Vec<_> = shared.iter().map(|(name, cell)| format!("{name} {}", cell(first))).collect();
    let warmup = if first.warmup_requests > 0 {
        format!(", after a warm-up of {}", count(first.warmup_requests))
    } else {
        String::new()
    };
    let title = format!("{}: {} requests over {}{warmup}", first.trace, count(first.requests), seconds(first.seconds));

    let swept: Vec<_> = columns.iter().map(|(name, _)| name.clone()).collect();
    columns.extend(figures(runs, &swept.iter().map(String::as_str).collect::<Vec<_>>()));
    let rows = runs.iter().map(|run| columns.iter().map(|(_, cell)| cell(run)).collect());
    let table = grid(columns.iter().map(|(name, _)| name.clone()).collect(), rows, swept.len());
    let mut legend = String::from("Figures are counted by simulation");
    if columns.iter().any(|(name, _)| name == "observed") {
        legend += "; the observed one was measured by the server";
    }
    if runs.iter().any(|run| is_best(run, runs)) {
        legend += ". * is the best hit ratio at its limit, or within 0.05 points of it";
    }
    format!("{}\n{}\n\n{table}\n{legend}.\n", inert(&title), inert(&shared.join(", ")))
}

pub fn to_table(results: &Results) -> String {
    let traces =
        results.runs.chunk_by(|a, b| a.trace == b.trace).map(|runs| one_trace(&runs.iter().collect::<Vec<_>>()));
    traces.collect::<Vec<_>>().join("\n")
}
