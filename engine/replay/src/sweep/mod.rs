//! `compare`: every combination of the listed values, on one trace.

mod choices;
mod limits;
mod machine;
pub(crate) mod notes;
mod settling;
mod warmup;

pub use choices::resolve_server;
pub use warmup::Warmup;

use crate::feed::Workload;
use crate::run::{Purpose, Run, Spec};
use crate::{Error, Progress};
use choices::Choices;
use evictlab_core::costs::Calibration;
use evictlab_host::Selection;
use evictlab_reports::{Results, SCHEMA};
use evictlab_workloads::{Facts, Source};

/// Settings that change the requests themselves. Runs that differ in them cannot share a pass.
const READING_SETTINGS: [&str; 5] = ["on-miss", "refill", "no-refill", "starting-keys", "request-rate"];

/// Values as the user typed them. An empty list means the recording's value, or the default.
#[derive(Clone, Default)]
pub struct Sweep {
    pub servers: Vec<String>,
    pub policies: Vec<String>,
    /// Compared after `policies`.
    pub loaded_policies: Vec<Selection>,
    pub expiries: Vec<String>,
    pub maxmemory: Vec<String>,
    pub max_keys: Vec<u64>,
    pub settings: Vec<(String, Vec<String>)>,
    /// From `--info`: the real server, over what a recording says of it.
    pub server_facts: Facts,
    /// From `--conf`: settings to try, over the real server's.
    pub conf: Facts,
    pub calibration: Option<Calibration>,
    /// The one policy to run if nothing names any, instead of a useful set.
    pub fallback_policy: Option<String>,
    /// Leave out the overhead and the costs that INFO or a recording shows: the server in question is another.
    pub ignores_recorded_machine: bool,
    pub warmup: Warmup,
    pub seeds: Vec<u64>,
    /// 0 for every core.
    pub jobs: usize,
}

/// Adds the runs on `source` to `results`. A plugin's failure ends only its own run.
pub fn compare(source: &mut Source, sweep: &Sweep, results: &mut Results, progress: Progress) -> Result<(), Error> {
    results.schema = SCHEMA;
    let mut facts = source.facts.clone();
    crate::conf::check_facts(&facts).map_err(|problem| format!("{}: {problem}", source.name))?;
    facts.overlay(sweep.server_facts.clone());
    if sweep.ignores_recorded_machine {
        (facts.used_memory, facts.fork_us, facts.command_us) = (None, None, None);
    }
    facts.notes.iter().chain(&sweep.conf.notes).for_each(|note| results.note(note));
    let choices = Choices::new(sweep, &facts, results)?;
    notes::leave_out_recorder(&mut facts, sweep, results);
    let groups = choices.settings_by_pass(&READING_SETTINGS);
    let has_overhead = facts.used_memory.is_some() && source.lists_starting_keys();
    if groups.len() > 1
        || has_overhead
        || source.shows_values()
        || choices.needs_survey()
        || matches!(sweep.warmup, Warmup::Share(_))
    {
        source.allow_many_passes()?;
    }
    let jobs = if sweep.jobs > 0 { sweep.jobs } else { std::thread::available_parallelism().map_or(1, usize::from) };

    for group in groups {
        source.options.request_rate = group[0].int("request-rate") as u64;
        let mut workload = Workload::new(source, &group[0], facts.keys.is_some_and(|keys| keys > 0), progress)?;
        let overhead =
            has_overhead.then(|| limits::measured_overhead(&workload, &choices, &facts, results)).transpose()?;
        let mut specs = limits::specs(&workload, &choices, &group, overhead)?;
        machine::equip(&mut specs, &workload, sweep.calibration.as_ref(), &facts, results)?;
        if specs.iter().any(|spec| spec.eviction.policy.manifest.reads_future) {
            workload.learn_next_uses()?;
        }
        replay(&workload, specs, sweep.warmup, &facts, jobs, results)?;
    }
    Ok(())
}

fn replay(
    workload: &Workload,
    specs: Vec<Spec>,
    warmup: Warmup,
    facts: &Facts,
    jobs: usize,
    results: &mut Results,
) -> Result<(), Error> {
    let name = &workload.source.name;
    let mut cutter = warmup.cutter(workload)?;
    let started = specs.into_iter().map(|spec| Run::new(spec, Purpose::Replay));
    let mut runs: Vec<_> =
        started.filter_map(|run| run.map_err(|failure| results.failures.push(failure)).ok()).collect();
    let summary = workload.replay("replaying", &mut runs, jobs, |batch| cutter.find(batch))?;

    notes::about_reading(&summary, workload, results);
    for run in &mut runs {
        let mut result = match run.finish(name) {
            Ok(result) => result,
            Err(failure) => {
                results.failures.push(failure);
                continue;
            }
        };
        if result.requests + result.warmup_requests + result.keys == 0 && summary.stated_keys.is_none() {
            return Err(Error(format!("{name}: the trace is empty; give one that reads or writes keys")));
        }
        cutter.check_ended().map_err(|problem| format!("{name}: {problem}"))?;
        if workload.source.is_recording() {
            // Without refills, nothing says how large the values that missed were.
            result.byte_hit_ratio = result.byte_hit_ratio.filter(|_| workload.refills.is_some());
            result.recording = Some(settling::judge(run, &result, workload, facts, summary.observed));
        }
        notes::about_run(run, &result, facts, results);
        results.runs.push(result);
    }
    Ok(())
}
