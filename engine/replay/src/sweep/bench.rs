//! A workload that is ready to be replayed with any set-ups, any number of times.

use super::journal::Entry;
use super::passes::{self, Census};
use super::warmup::Cutter;
use super::{Sweep, notes, ram, scaling, settling};
use crate::Error;
use crate::around::Survey;
use crate::feed::Workload;
use crate::prefixes::Prefixes;
use crate::run::Spec;
use crate::simulation::Simulation;
use evictlab_reports::text::{bytes, count};
use evictlab_reports::{self as reports, Results};
use evictlab_workloads::{Facts, Format};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Outcome {
    pub spec: Spec,
    pub result: reports::Run,
    /// What must be said wherever this run is shown.
    pub notes: Vec<String>,
    /// At any time, the warm-up included, a write was refused or a protected starting key left out.
    pub lost_data: bool,
}

impl Outcome {
    pub fn add_to(self, results: &mut Results) {
        self.notes.into_iter().for_each(|note| results.note(note));
        results.runs.push(self.result);
    }
}

pub(crate) struct Bench<'a> {
    pub workload: Workload<'a>,
    survey: Option<Arc<Survey>>,
    sweep: &'a Sweep,
    facts: &'a Facts,
    cutter: Cutter,
    jobs: usize,
    /// Bytes of memory.
    budget: u64,
    census: Option<Census>,
}

impl<'a> Bench<'a> {
    pub fn new(
        workload: Workload<'a>,
        survey: Option<Arc<Survey>>,
        sweep: &'a Sweep,
        facts: &'a Facts,
    ) -> Result<Self, Error> {
        let jobs =
            if sweep.jobs > 0 { sweep.jobs } else { std::thread::available_parallelism().map_or(1, usize::from) };
        let budget = sweep.max_ram.unwrap_or_else(ram::available);
        Ok(Self { budget, census: None, cutter: sweep.warmup.cutter(&workload)?, workload, survey, sweep, facts, jobs })
    }

    /// An outcome for each spec, or `None` and a failure in `results`.
    pub fn replay(
        &mut self,
        specs: &[Spec],
        detailed: bool,
        results: &mut Results,
    ) -> Result<Vec<Option<Outcome>>, Error> {
        let entry = |spec| Entry::new(self.sweep, self.workload.scale, spec, detailed);
        let entries: Vec<_> = specs.iter().map(entry).collect();
        let mut outcomes: Vec<_> = entries.iter().map(Entry::recall).collect();
        let pending: Vec<_> = (0..specs.len()).filter(|&index| outcomes[index].is_none()).collect();
        let waiting: Vec<_> = pending.iter().map(|&index| &specs[index]).collect();
        let sizes = if waiting.is_empty() {
            Vec::new()
        } else {
            passes::plan(&self.workload, &waiting, self.budget, &mut self.census)?
        };
        if let Some(announce) = self.sweep.announce.filter(|_| sizes.len() > 1) {
            announce(&format!(
                "{} runs take {} passes over the trace, to fit in {} and {} servers at a time",
                waiting.len(),
                sizes.len(),
                bytes(self.budget),
                count(passes::MOST_SERVERS)
            ));
        }
        if self.workload.next_uses.is_none()
            && pending.iter().any(|&it| specs[it].eviction.policy.manifest.reads_future)
        {
            self.workload.learn_next_uses()?;
        }
        let mut rest = &pending[..];
        for together in sizes.into_iter().filter_map(|size| rest.split_off(..size)) {
            let passed = self.pass(&together.iter().map(|&index| &specs[index]).collect::<Vec<_>>(), detailed)?;
            for (&index, outcome) in together.iter().zip(passed) {
                outcomes[index] = outcome.map_err(|failure| results.fail(failure)).ok();
                outcomes[index].iter().try_for_each(|outcome| entries[index].keep(outcome))?;
            }
        }
        Ok(outcomes)
    }

    pub fn one(&mut self, spec: &Spec, detailed: bool, results: &mut Results) -> Result<Outcome, Error> {
        let outcome = self.replay(std::slice::from_ref(spec), detailed, results)?.pop().flatten();
        outcome.ok_or_else(|| Error(results.failures.join("; ")))
    }

    fn pass(&self, specs: &[&Spec], detailed: bool) -> Result<Vec<Result<Outcome, String>>, Error> {
        let (workload, name) = (&self.workload, &self.workload.source.name);
        let mut runs = Vec::new();
        let started: Vec<_> =
            specs.iter().map(|&spec| Simulation::new(spec, self.survey.as_ref()).map(|run| runs.push(run))).collect();
        let mut prefixes = (detailed && workload.source.format != Format::OracleGeneral).then(Prefixes::default);
        let (mut cutter, is_pipe, budget) = (self.cutter.clone(), !workload.source.allows_many_passes(), self.budget);
        let check = || if is_pipe { ram::check_resident(budget) } else { Ok(()) };
        let summary = workload.replay("replaying", &mut runs, self.jobs, prefixes.as_mut(), &mut cutter, check)?;
        let mut about_reading = Results::default();
        notes::about_reading(&summary, workload, &mut about_reading);

        let conclude = |simulation: Simulation| {
            let (run, mut result) = simulation.finish(name, prefixes.as_ref())?;
            result.warmup = self.sweep.warmup.to_string();
            if detailed {
                result.timeline = run.tally.timeline();
            }
            if workload.source.is_recording() {
                // Without refills, nothing says how large the values that missed were.
                result.byte_hit_ratio = result.byte_hit_ratio.filter(|_| workload.refills.is_some());
                result.recording = Some(settling::judge(&run, &result, workload, self.facts, summary.observed));
            }
            scaling::correct(
                &mut result,
                workload.scale,
                [cutter.unscaled, summary.unscaled],
                &run.tally.misses_by_group,
            );
            let mut said = about_reading.clone();
            notes::about_run(&run, &result, self.facts, &mut said);
            said.notes.extend(scaling::notes(&result));
            let lost_data = (run.lost_data || result.rejected_writes > 0) && !run.spec.profile.is_ideal();
            Ok(Outcome { spec: run.spec, result, notes: said.notes, lost_data })
        };
        let mut runs = runs.into_iter();
        let outcomes: Vec<_> = started
            .into_iter()
            .map(|start| start.and_then(|()| conclude(runs.next().expect("a started run"))))
            .collect();
        if let Some(Outcome { result, .. }) = outcomes.iter().flatten().next() {
            if result.sample.is_some() && result.keys + result.misses == 0 && result.requests > 0 {
                return Err(Error(format!("{name}: the sample has none of its keys; raise --sample, or leave it out")));
            }
            if result.requests + result.warmup_requests + result.keys == 0 && summary.stated_keys.is_none() {
                return Err(Error(format!("{name}: the trace is empty; give one that reads or writes keys")));
            }
            cutter.check_ended().map_err(|problem| format!("{name}: {problem}"))?;
        }
        Ok(outcomes)
    }
}
