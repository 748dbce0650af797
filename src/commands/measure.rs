//! `calibrate` and `verify`, which both start a real server.

use super::compare;
use super::options::Prepared;
use crate::console::{self, with_progress};
use crate::failure::Failure;
use crate::output::{Content, Destination};
use evictlab_config::NO_EVICTION;
use evictlab_measure::{Launcher, check_verifiable, measure};
use evictlab_results::text::seconds;
use std::path::PathBuf;

/// A client that is this late has not replayed the trace's timing.
const TOLERATED_LATENESS_US: f64 = 250_000.0;

#[derive(clap::Args)]
pub struct ServerOptions {
    /// The redis-server or valkey-server to start
    #[arg(long, value_name = "PATH")]
    binary: PathBuf,
    /// Make the server's private folder here, on the disk that is to be measured
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    dir: PathBuf,
}

impl ServerOptions {
    fn launcher(&self) -> Result<Launcher, Failure> {
        Ok(Launcher { binary: self.binary.clone(), folder: self.dir.clone(), stop: crate::signals::stop_flag()? })
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  evictlab calibrate --binary redis-server\n  evictlab compare trace.csv --calibration machine.calibration --set hz=10,100"
)]
pub struct CalibrateArguments {
    #[command(flatten)]
    server: ServerOptions,
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "machine.calibration")]
    out: PathBuf,
}

pub fn calibrate(CalibrateArguments { server, out }: &CalibrateArguments) -> Result<(), Failure> {
    let destination = Destination { path: out, content: Content::Calibration, inputs: &[], has_names: false };
    destination.check()?;
    let launcher = server.launcher()?;
    let text = with_progress(|progress| {
        evictlab_measure::calibrate(&launcher, &|stage, done| progress(stage, Some(done), 0))
    })?
    .to_text();
    destination.write(&text)?;
    console::say("measured", &format!("give `--calibration {}` to compare and verify", out.display()));
    console::print(&text)
}

#[derive(clap::Args)]
#[command(
    after_help = "Each combination runs in real time, one after another, from one connection.\n\nExample:\n  evictlab verify trace.csv --binary redis-server --calibration machine.calibration --set appendonly=no,yes"
)]
pub struct VerifyArguments {
    #[command(flatten)]
    server: ServerOptions,
    #[command(flatten)]
    sweep: compare::Arguments,
}

pub fn verify(VerifyArguments { server, sweep: arguments }: &VerifyArguments) -> Result<(), Failure> {
    let (launcher, Prepared { mut sweep, sources, provenance }) = (server.launcher()?, arguments.prepare()?);
    if sweep.warmup != Default::default() || !sweep.max_keys.is_empty() || sweep.scale.one_in > 1 {
        return Err(Failure::input(
            "verify measures a whole trace on a real server; leave out --warmup, --sample and --max-keys",
        ));
    }
    let (release, allocator) = launcher.identify()?;
    let (profile, _) = evictlab_lab::resolve_server(&release)?;
    if sweep.servers.iter().any(|name| !evictlab_lab::resolve_server(name).is_ok_and(|(named, _)| named == profile)) {
        return Err(Failure::input(format!("{} is {release}; leave out --server", server.binary.display())));
    }
    sweep.servers = vec![release];
    sweep.fallback_policy = Some(NO_EVICTION.into());
    // What is predicted is this server with this one client, whatever the trace came from.
    sweep.settings.retain(|(name, _)| !["allocator", "clients"].contains(&&**name));
    sweep
        .settings
        .extend([("allocator", allocator), ("clients", "1")].map(|(name, value)| (name.into(), vec![value.into()])));
    if !sweep.settings.iter().any(|(name, _)| name == "pipeline") {
        sweep.settings.push(("pipeline".into(), vec!["1".into()]));
    }
    (sweep.ignores_recorded_machine, sweep.with_references) = (true, false);

    let mut results = evictlab_results::Results { provenance, ..Default::default() };
    for mut source in sources {
        let first = results.runs.len();
        source.allow_many_passes()?;
        with_progress(|progress| evictlab_lab::compare(&mut source, &sweep, &mut results, progress))?;
        check_verifiable(&source, &results.runs[first..])?;
        console::say(
            "verifying",
            &format!(
                "{} in real time, which takes {}",
                source.name,
                seconds(results.runs[first..].iter().map(|run| run.seconds).sum())
            ),
        );
        for run in &mut results.runs[first..] {
            run.measured = Some(with_progress(|progress| {
                measure(&launcher, &source, run, &|done| progress("measuring", Some(done), 0))
            })?);
        }
    }
    if results
        .runs
        .iter()
        .filter_map(|run| run.measured.as_ref())
        .any(|measured| measured.latency_us.p99 > TOLERATED_LATENESS_US)
    {
        results.note("The client fell behind the trace, so the server saw a slower workload than was predicted. Try --set pipeline=16.");
    }
    arguments.replay.output.show(&results)
}

impl From<evictlab_measure::Error> for Failure {
    fn from(error: evictlab_measure::Error) -> Self {
        match error {
            evictlab_measure::Error::Usage(message) => Self::input(message),
            evictlab_measure::Error::Failed(message) => Self::Other(message),
        }
    }
}
