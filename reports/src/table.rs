//! The terminal's table. What all runs share goes above it; what differs gets a column.

use crate::text::{bytes, count, grid, inert, percent, seconds};
use crate::{Costs, Results, Run};
use std::collections::BTreeSet;

/// Repeat runs of a sampled policy differ by about this much, so a smaller lead is a tie.
const TIE: f64 = 0.0005;

pub(crate) type Cell<'a> = Box<dyn Fn(&Run) -> String + 'a>;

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
    columns.extend(settings.into_iter().map(|name| {
        column(name, move |run| {
            run.settings.get(name).map_or("-", |value| if value.is_empty() { "none" } else { value }).into()
        })
    }));
    columns.push(column("seed", |run| run.seed.to_string()));
    columns
}

fn figures<'a>(runs: &'a [&'a Run]) -> Vec<(String, Cell<'a>)> {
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
    columns
}

/// The columns that the swept or given settings affect. `~` marks those that are modelled.
fn cost_columns<'a>(Topics { expiry, persistence, load }: Topics) -> Vec<(String, Cell<'a>)> {
    let cost = |name, cell: fn(&Run, &Costs) -> String| {
        column(name, move |run| run.costs.as_ref().map_or("-".into(), |costs| cell(run, costs)))
    };
    let mut columns = Vec::new();
    if expiry {
        columns.extend([
            column("dead keys", |run| count(run.stale_keys_mean.round() as u64)),
            column("dead bytes", |run| bytes(run.stale_bytes_mean as u64)),
            column("reclaimed in", |run| seconds(run.reclaim_seconds_mean)),
            cost("~timer CPU", |run, costs| of_a_core(costs.cpu_seconds.cron + costs.cpu_seconds.expiry, run)),
        ]);
    }
    if persistence {
        columns.extend([
            cost("to disk", |run, costs| {
                format!("{}/s", bytes((costs.disk_bytes_written as f64 / run.seconds.max(1.0)) as u64))
            }),
            cost("on disk", |_, costs| bytes(costs.disk_bytes_peak)),
            cost("fsyncs", |_, costs| count(costs.aof_fsyncs)),
            cost("forks", |_, costs| count(costs.aof_rewrites + costs.rdb_saves)),
            cost("~crash loses", |_, costs| {
                format!("{} in {}", count(costs.crash_loss_max), seconds(costs.crash_loss_seconds_max))
            }),
            cost("~restart", |_, costs| seconds(costs.restart_seconds)),
            cost("~peak RAM", |_, costs| bytes(costs.ram_peak)),
        ]);
    }
    if expiry || persistence || load {
        columns.extend([
            cost("~CPU", |run, costs| of_a_core(costs.cpu_seconds_total, run)),
            cost("~p99", |_, costs| seconds(costs.latency_us.p99 / 1e6)),
            cost("~stall", |_, costs| seconds(costs.stall_us_max / 1e6)),
        ]);
    }
    columns
}

fn of_a_core(cpu_seconds: f64, run: &Run) -> String {
    if run.seconds > 0.0 { percent(cpu_seconds / run.seconds) } else { "-".into() }
}

#[derive(Clone, Copy)]
struct Topics {
    expiry: bool,
    persistence: bool,
    load: bool,
}

impl Topics {
    fn of(swept: &[String], runs: &[&Run]) -> Self {
        let sweeps = |names: &[&str]| swept.iter().any(|swept| names.iter().any(|name| swept.contains(name)));
        let persists = |run: &&Run| {
            run.settings.get("appendonly").is_some_and(|it| it == "yes")
                || run.settings.get("save").is_some_and(|it| !it.is_empty())
        };
        let sizes_or_policies =
            sweeps(&["limit"]) || runs.iter().any(|run| run.policy != runs[0].policy) || runs[0].recording.is_some();
        Self {
            expiry: sweeps(&["expir", "hz"]),
            persistence: sweeps(&["append", "aof", "save", "rdb", "disk", "compressed"])
                || (!sizes_or_policies && runs.iter().any(persists)),
            load: sweeps(&["clients", "pipeline", "maxmemory-samples"]),
        }
    }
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
    let (costs, mut figures) = (cost_columns(Topics::of(&swept, runs)), figures(runs));
    let shows_costs = costs.iter().any(|(name, _)| name.starts_with('~')) && runs.iter().any(|run| run.costs.is_some());
    // A table of costs is wide, so figures that are the same in every run move below it.
    let is_constant = |(_, cell): &mut (String, Cell)| shows_costs && runs.iter().all(|run| cell(run) == cell(first));
    let constant: Vec<_> =
        figures.extract_if(.., is_constant).map(|(name, cell)| format!("{name} {}", cell(first))).collect();
    columns.extend(figures.into_iter().chain(costs));
    let rows = runs.iter().map(|run| columns.iter().map(|(_, cell)| cell(run)).collect());
    let table = grid(columns.iter().map(|(name, _)| name.clone()).collect(), rows, swept.len());
    let mut legend =
        if constant.is_empty() { String::new() } else { format!("In every run: {}.\n", constant.join(", ")) };
    if let Some(costs) = runs.iter().find_map(|run| run.costs.as_ref()).filter(|_| shows_costs) {
        let assumed = [("clients", "50 clients"), ("pipeline", "no pipelining")]
            .into_iter()
            .filter(|(name, _)| !first.settings.contains_key(*name));
        let assumed: String = assumed.map(|(_, what)| format!("; {what} assumed")).collect();
        legend += &format!(
            "~ is modelled. Calibration: {}{assumed}. CPU is of one core; a crash is at the worst moment.\nOther figures",
            inert(&costs.calibration)
        );
    } else {
        legend += "Figures";
    }
    legend += " are counted by simulation";
    if columns.iter().any(|(name, _)| name == "observed") {
        legend += "; the observed one was measured by the server";
    }
    if runs.iter().any(|run| is_best(run, runs)) {
        legend += ". * is the best hit ratio at its limit, or within 0.05 points of it";
    }
    format!("{}\n{}\n\n{table}\n{legend}.\n", inert(&title), inert(&shared.join(", ")))
}

pub fn to_table(results: &Results) -> String {
    let traces = results.runs.chunk_by(|a, b| a.trace == b.trace).map(|runs| {
        let runs: Vec<_> = runs.iter().collect();
        if runs[0].measured.is_some() { crate::verification::to_table(&runs, &set_up(&runs)) } else { one_trace(&runs) }
    });
    traces.collect::<Vec<_>>().join("\n")
}
