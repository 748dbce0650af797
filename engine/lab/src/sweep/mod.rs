//! `compare`: every combination of the listed values, on one trace.

mod bench;
mod choices;
mod extras;
mod heavy;
mod journal;
mod limits;
mod machine;
pub(crate) mod notes;
mod passes;
pub(crate) mod recorded;
mod scaling;
mod settling;

pub(crate) use journal::Journal;

pub(crate) use bench::{Bench, Outcome};
pub(crate) use extras::references;

use crate::options::Options;
use choices::Choices;
use evictlab_config::{OnMiss, SCHEMA, Setup};
use evictlab_core::costs::Calibration;
use evictlab_replay::feed::Workload;
use evictlab_replay::run::Spec;
use evictlab_replay::{Error, Progress, Warmup, around};
use evictlab_results::Results;
use evictlab_traces::{Facts, Scale, Source};
use std::sync::Arc;

/// The settings that change the requests themselves. Runs that differ in them cannot share a pass.
fn reading(settings: &Setup) -> (bool, [&str; 4]) {
    let others = [&SCHEMA.refill, &SCHEMA.no_refill, &SCHEMA.starting_keys, &SCHEMA.request_rate]
        .map(|spec| settings.text(spec));
    (settings.on_miss == OnMiss::Recorded, others)
}

/// The options, with their files read, and what a plan or a study adds to them.
#[derive(Clone, Default)]
pub(crate) struct Sweep {
    pub options: Options,
    /// From `--info`: the real server, over what a recording says of it.
    pub server_facts: Facts,
    /// From `--conf`: settings to try, over the real server's.
    pub conf: Facts,
    pub calibration: Option<Calibration>,
    pub warmup: Warmup,
    /// Add a clairvoyant run at each limit, unless the sweep has one.
    pub with_references: bool,
    /// A share of a small trace may be less than an empty server. Leave it out, instead of failing.
    pub skips_small_limits: bool,
    pub scale: Scale,
    pub journal: Option<Arc<dyn Journal>>,
    /// These runs are held against others with other limits, so none includes the recorder's own memory.
    pub is_what_if: bool,
    /// Is told of what concerns this machine, and not the results.
    pub announce: Option<fn(&str)>,
    /// 0 for every core.
    pub jobs: usize,
}

impl std::ops::Deref for Sweep {
    type Target = Options;

    fn deref(&self) -> &Options {
        &self.options
    }
}

impl Sweep {
    /// Whether the options list values for this setting.
    pub fn varies(&self, spec: &evictlab_config::Spec) -> bool {
        self.settings.iter().any(|variation| variation.is_of(spec))
    }

    /// Finds settings that contradict each other.
    pub fn check_together(&self) -> Result<(), Error> {
        around::check_settings(&Choices::new(self, &self.server_facts, &mut Results::default())?.settings)
    }

    /// Finds settings of the layer around the cache that the trace cannot support. It is read only if there are any.
    pub fn check_against(&self, source: &mut Source, progress: Progress) -> Result<(), Error> {
        let results = &mut Results::default();
        let choices = Choices::new(self, &self.server_facts, results)?;
        if !choices.settings_by_pass(reading).iter().flatten().any(around::is_on) {
            return Ok(());
        }
        self.each_bench(source, results, progress, |_, _, _| Ok(()))
    }

    /// Gives `work` the runs, in groups that read the trace alike.
    fn each_bench(
        &self,
        source: &mut Source,
        results: &mut Results,
        progress: Progress,
        work: impl Fn(&mut Bench, &[Spec], &mut Results) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let preparation = Preparation::new(source, self, results, progress)?;
        preparation.groups.iter().try_for_each(|group| {
            source.options.request_rate = group[0].request_rate;
            let (mut bench, specs) = preparation.bench(source, group, self.scale, results)?;
            work(&mut bench, &specs, results)
        })
    }

    /// Finds what is wrong with any one value, without reading a trace.
    pub fn check(&self) -> Result<(), Error> {
        limits::check_sizes(&Choices::new(self, &self.server_facts, &mut Results::default())?)
    }
}

/// What is settled before any request is replayed.
pub(crate) struct Preparation<'a> {
    sweep: &'a Sweep,
    pub facts: Facts,
    choices: Choices,
    /// The combinations of settings, in groups that read the trace alike.
    pub groups: Vec<Vec<Setup>>,
    /// The modelled memory of the starting keys, if a server's own figure is to be held against it.
    starting_bytes: Option<u64>,
    progress: Progress<'a>,
}

impl<'a> Preparation<'a> {
    pub fn new(
        source: &mut Source,
        sweep: &'a Sweep,
        results: &mut Results,
        progress: Progress<'a>,
    ) -> Result<Self, Error> {
        results.schema = evictlab_results::SCHEMA;
        let mut facts = source.facts.clone();
        crate::conf::check_facts(&facts).map_err(|problem| format!("{}: {problem}", source.name))?;
        facts.overlay(sweep.server_facts.clone());
        if sweep.for_verification {
            (facts.used_memory, facts.fork_us, facts.command_us) = (None, None, None);
        }
        facts.notes.iter().chain(&sweep.conf.notes).for_each(|note| results.note(note));
        let choices = Choices::new(sweep, &facts, results)?;
        around::check_settings(&choices.settings)?;
        recorded::leave_out_recorder(&mut facts, sweep, &choices, results);
        let groups = choices.settings_by_pass(reading);
        let has_overhead = facts.used_memory.or(source.facts.used_memory).is_some() && source.lists_starting_keys();
        if groups.len() > 1
            || has_overhead
            || sweep.for_report
            || sweep.scale.picks_keys()
            || groups.iter().flatten().any(around::is_on)
            || source.shows_values()
            || choices.needs_survey()
            || choices.runs() as u64 > passes::MOST_SERVERS
            || matches!(sweep.warmup, Warmup::Share(_))
        {
            source.allow_many_passes()?;
        }
        let measure = || limits::starting_bytes(&Workload::as_stated(source, progress), &choices, &facts, results);
        let starting_bytes = has_overhead.then(measure).transpose()?;
        Ok(Self { sweep, facts, choices, groups, starting_bytes, progress })
    }

    /// The source must have the group's `request-rate`.
    pub fn bench<'b>(
        &'b self,
        source: &'b Source,
        group: &[Setup],
        scale: Scale,
        results: &mut Results,
    ) -> Result<(Bench<'b>, Vec<Spec>), Error> {
        let had_keys = self.facts.keys.is_some_and(|keys| keys > 0);
        let has_shards = group.iter().any(|settings| settings.shards > 1);
        let workload =
            Workload::as_stated(source, self.progress).scaled(scale).surveyed(&group[0], had_keys, has_shards)?;
        let too_small = |problem: String| match self.sweep.skips_small_limits {
            true => {
                results.note(format!(
                    "{}: {}, so it is left out.",
                    source.name,
                    problem.split(';').next().unwrap_or_default()
                ));
                Ok(())
            }
            false => Err(Error::Usage(problem)),
        };
        let overhead =
            self.facts.used_memory.zip(self.starting_bytes).map(|(used, modelled)| used.saturating_sub(modelled));
        let mut specs = limits::specs(&workload, &self.choices, group, overhead, too_small)?;
        let recorded = recorded::spec(&source.facts, self.starting_bytes, &self.choices, &group[0])?;
        let mut recorded = recorded.filter(|_| scale.growth == 1.0).map(|spec| Spec { one_in: scale.one_in, ..spec });
        machine::equip(
            specs.iter_mut().chain(&mut recorded),
            &workload,
            self.sweep.calibration.as_ref(),
            &self.facts,
            results,
        )?;
        let survey = around::survey(&workload, &specs, results)?;
        Ok((Bench::new(workload, survey, recorded, self.sweep, &self.facts)?, specs))
    }
}

/// Adds the runs on `source` to `results`. A plugin's failure ends only its own run.
pub(crate) fn compare(
    source: &mut Source,
    sweep: &Sweep,
    results: &mut Results,
    progress: Progress,
) -> Result<(), Error> {
    sweep.each_bench(source, results, progress, |bench, specs, results| {
        let mut outcomes: Vec<_> = bench.replay(specs, sweep.for_report, results)?.into_iter().flatten().collect();
        bench.check_recording(&outcomes, results)?;
        if sweep.for_report && sweep.seeds.len() < 2 {
            extras::repeat_close_runs(bench, &mut outcomes, results)?;
        }
        if sweep.with_references && !outcomes.iter().any(|outcome| outcome.result.clairvoyant) {
            references(bench, &outcomes.iter().collect::<Vec<_>>(), results)?;
        }
        outcomes.into_iter().for_each(|outcome| outcome.add_to(results));
        Ok(())
    })
}
