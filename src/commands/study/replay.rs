//! Replays one part of a study, and keeps each finished run in its journal.

use super::file::{Requests, StudyFile};
use super::{cells, journal};
use crate::commands::options::Machine;
use crate::console::{self, with_progress};
use crate::failure::Failure;
use crate::provenance::{self, hashed};
use evictlab_lab::{Sweep, compare};
use evictlab_results::text::count;
use evictlab_results::{Input, Results, SCHEMA};
use std::path::Path;
use std::sync::Arc;

fn sweep_of(study: &StudyFile, job: &cells::Job) -> Result<Sweep, Failure> {
    let fields = &study.sweeps[job.sweep];
    Ok(Sweep {
        server_facts: study.workloads[job.workload].inputs.server_facts()?,
        detailed: true,
        skips_small_limits: true,
        is_what_if: true,
        with_references: fields.limits.maxmemory.len() + fields.limits.max_keys.len() > 1,
        ..fields.choices.sweep(&job.limits)?
    })
}

pub fn check_traces(study: &StudyFile, jobs: &[cells::Job]) -> Result<(), Failure> {
    for job in jobs {
        let (sweep, mut source) = (sweep_of(study, job)?, study.workloads[job.workload].open()?);
        with_progress(|progress| sweep.check_against(&mut source, progress))?;
    }
    Ok(())
}

/// Also returns the hashes of the files that it read.
pub fn replay(
    study: &StudyFile,
    part: (u32, u32),
    machine: &Machine,
    journal: &Path,
) -> Result<(Results, Vec<Input>), Failure> {
    let program = std::env::current_exe().and_then(std::fs::File::open).and_then(provenance::sha256);
    let program = program.map_err(|error| Failure::Other(format!("cannot read evictlab's own file: {error}")))?;
    let (mut results, mut inputs, mut reused) = (Results { schema: SCHEMA, ..Results::default() }, Vec::new(), 0);
    let hash_all =
        |files: Vec<&Path>| files.iter().map(|it| hashed(it, it)).collect::<Result<Vec<_>, _>>().map(|it| it.concat());
    let all_jobs = cells::share(study, part);
    // The first job finds out by itself, before any work is done.
    check_traces(study, all_jobs.get(1..).unwrap_or_default())?;
    for jobs in all_jobs.chunk_by(|a, b| a.workload == b.workload) {
        let workload = &study.workloads[jobs[0].workload];
        let (mut of_workload, generator) = match &workload.requests {
            Requests::File(typed, path) => (hashed(typed, path)?, None),
            Requests::Generated(generator) => (Vec::new(), Some(generator)),
        };
        of_workload.extend(hash_all(workload.inputs.files())?);
        of_workload.sort();
        let mut source = workload.open()?;
        for job in jobs {
            let of_sweep = hash_all(study.sweeps[job.sweep].choices.files())?;
            let context = format!(
                "{:?}",
                (&program, &source.name, generator, &source.options.columns, source.format, &of_workload, &of_sweep)
            );
            let folder = Arc::new(journal::Folder { path: journal.into(), context, reused: 0.into() });
            let sweep = machine.apply(Sweep { journal: Some(folder.clone()), ..sweep_of(study, job)? });
            let mut own = Results::default();
            with_progress(|progress| compare(&mut source, &sweep, &mut own, progress))?;
            let number = (job.workload * study.sweeps.len() + job.sweep) as u32;
            own.runs.iter_mut().chain(&mut own.references).for_each(|run| run.sweep = Some(number));
            results.absorb(own);
            inputs.extend(of_sweep);
            reused += folder.reused.load(std::sync::atomic::Ordering::Relaxed);
        }
        inputs.extend(of_workload);
    }
    if reused > 0 {
        console::say("resumed", &format!("{} runs had finished before", count(reused)));
    }
    results.put_in_order();
    Ok((results, inputs))
}
