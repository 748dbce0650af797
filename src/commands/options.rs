//! What `compare`, `plan`, `verify` and study files share. A study's fields are these options by their long names.

use super::ReadOptions;
use crate::failure::Failure;
use evictlab_config::{Scope, parse_bytes, parse_percent};
use evictlab_lab::{Sweep, read_calibration, read_conf, read_info};
use evictlab_replay::Warmup;
use evictlab_traces::{Facts, Options, Scale, Source};
use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone, Default)]
pub struct Limits {
    /// Limits in Redis's units (1m is 10^6 bytes, 1mb is 2^20, 0 is none), or as 10% of what all the keys would take
    #[arg(long, value_delimiter = ',', value_name = "SIZE", allow_hyphen_values = true)]
    pub maxmemory: Vec<String>,
    /// Limits in objects, for --server ideal
    #[arg(long, value_delimiter = ',', value_name = "COUNT")]
    pub max_keys: Vec<u64>,
}

#[derive(clap::Args)]
pub struct Choices {
    /// Eviction policies: built-in names (see `plugin list`), or paths of .wasm and .so files
    #[arg(long, value_delimiter = ',')]
    pub policy: Vec<String>,
    /// redis-7.0, redis-8.8, valkey-9.1 or ideal [default: the recording's, or redis-8.8]
    #[arg(long, value_delimiter = ',')]
    server: Vec<String>,
    /// Expiry policies: built-in names or plugin paths [default: redis]
    #[arg(long, value_delimiter = ',', value_name = "POLICY")]
    expiry: Vec<String>,
    /// Any of `evictlab settings`, or a policy's own POLICY.NAME; may be repeated
    #[arg(long, value_name = "NAME=V1,V2", value_parser = assignment)]
    set: Vec<(String, Vec<String>)>,
    /// What is replayed but not counted: a duration (5m) or a share of the requests (20%) [default: 0, but 20% in a plan]
    #[arg(long)]
    pub warmup: Option<Warmup>,
    /// Seeds for sampling and hashing [default: 1]
    #[arg(long, value_delimiter = ',')]
    seed: Vec<u64>,
    /// Replay this share of the keys, such as 1%, and scale the results up
    #[arg(long, value_name = "SHARE", value_parser = one_in)]
    sample: Option<u64>,
    /// Start from this redis.conf; other options override it
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    conf: Option<PathBuf>,
    /// Model CPU and latency with this file from `evictlab calibrate` [default: another machine's]
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    calibration: Option<PathBuf>,
}

fn assignment(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, values) = text.split_once('=').ok_or("write NAME=VALUE, as in hz=10,100")?;
    Ok((name.trim().into(), values.split(',').map(String::from).collect()))
}

/// The nearest power of two, so that a server's hash tables scale exactly.
fn one_in(text: &str) -> Result<u64, &'static str> {
    let share = parse_percent(text).map_or(text.parse().ok().filter(|share| *share < 1.0), Result::ok);
    let share =
        share.filter(|share| (1e-6..=1.0).contains(share)).ok_or("write a share from 0.0001% to 100%, as in 1%")?;
    Ok(1 << (-share.log2()).round() as u32)
}

/// The file that a policy's name stands for, with or without its scope.
fn plugin_path(typed: &str) -> Option<&Path> {
    let names = [Some(typed), Scope::Volatile.strip(typed)].into_iter().flatten();
    names.filter(|name| name.contains(['/', '.'])).map(Path::new).find(|path| path.is_file())
}

impl Choices {
    /// Reads the side files.
    pub fn sweep(&self, limits: &Limits) -> Result<Sweep, Failure> {
        Ok(Sweep {
            servers: self.server.clone(),
            policies: self.policy.clone(),
            expiries: self.expiry.clone(),
            maxmemory: limits.maxmemory.clone(),
            max_keys: limits.max_keys.clone(),
            settings: self.set.clone(),
            conf: self.conf.as_deref().map_or(Ok(Facts::default()), read_conf)?,
            calibration: self.calibration.as_deref().map(read_calibration).transpose()?,
            warmup: self.warmup.unwrap_or_default(),
            seeds: self.seed.clone(),
            scale: Scale { one_in: self.sample.unwrap_or(1), ..Scale::default() },
            ..Sweep::default()
        })
    }

    /// Side files and plugins.
    pub fn files(&self) -> Vec<&Path> {
        let set =
            self.set.iter().filter(|(name, _)| name.eq_ignore_ascii_case("maxmemory-policy")).flat_map(|it| &it.1);
        let policies = self.policy.iter().chain(&self.expiry).chain(set);
        let plugins = policies.filter_map(|typed| plugin_path(typed));
        [&self.conf, &self.calibration].into_iter().flatten().map(PathBuf::as_path).chain(plugins).collect()
    }
}

/// What goes with a trace.
#[derive(clap::Args, Default)]
pub struct Inputs {
    /// Take the version and limits from this INFO dump and, with --snapshot, the server's overhead
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    info: Option<PathBuf>,
    /// Start with the keys of this RDB file
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    snapshot: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Inputs {
    pub fn server_facts(&self) -> Result<Facts, Failure> {
        Ok(self.info.as_deref().map_or(Ok(Facts::default()), read_info)?)
    }

    pub fn check(&self) -> Result<(), Failure> {
        self.snapshot.iter().try_for_each(|path| Source::open(path, Options::default()).map(drop))?;
        self.server_facts().map(drop)
    }

    pub fn open(&self, trace: &Path) -> Result<Source, Failure> {
        self.with_snapshot(self.reading.open(trace)?)
    }

    pub fn with_snapshot(&self, mut source: Source) -> Result<Source, Failure> {
        if let Some(path) = &self.snapshot {
            source.start_from(Source::open(path, Options::default())?)?;
        }
        Ok(source)
    }

    pub fn files(&self) -> Vec<&Path> {
        [&self.info, &self.snapshot].into_iter().flatten().map(PathBuf::as_path).collect()
    }
}

#[derive(clap::Args, Default)]
pub struct Budget {
    /// The memory to use; a sweep that needs more takes several passes [default: 90% of what is free]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    max_ram: Option<u64>,
}

impl Budget {
    /// From now on, the program ends with a message before it takes more.
    pub fn enforce(&self) {
        evictlab_replay::budget::limit_memory(self.max_ram, |problem| {
            let failure = Failure::input(problem);
            crate::output::remove_unfinished();
            failure.say();
            evictlab_system::exit_now(failure.exit_code())
        });
    }
}

/// How much of this machine the work may take. Results do not depend on it.
#[derive(clap::Args)]
pub struct Machine {
    /// Threads; results do not depend on it [default: every core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    #[command(flatten)]
    pub budget: Budget,
}

impl Machine {
    /// As they would be typed.
    pub fn words(&self) -> Vec<String> {
        let words = [
            self.jobs.map(|jobs| format!("--jobs={jobs}")),
            self.budget.max_ram.map(|bytes| format!("--max-ram={bytes}")),
        ];
        words.into_iter().flatten().collect()
    }

    pub fn apply(&self, sweep: Sweep) -> Sweep {
        let announce: fn(&str) = |message| crate::console::say("note", message);
        Sweep { jobs: self.jobs.map_or(0, usize::from), announce: Some(announce), ..sweep }
    }
}

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    pub choices: Choices,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    pub output: crate::output::ResultOptions,
}

/// All that a replay from the command line starts with.
pub struct Prepared {
    pub sweep: Sweep,
    pub sources: Vec<Source>,
    /// For the results, if they go to a file.
    pub provenance: Vec<evictlab_results::Provenance>,
}

impl Replay {
    pub fn prepare(&self, traces: &[PathBuf], limits: &Limits) -> Result<Prepared, Failure> {
        let files = [traces.iter().map(PathBuf::as_path).collect(), self.inputs.files(), self.choices.files()].concat();
        self.machine.budget.enforce();
        self.output.check(&files)?;
        let (detailed, server_facts) = (self.output.is_detailed(), self.inputs.server_facts()?);
        let with_references = detailed && limits.maxmemory.len() + limits.max_keys.len() != 1;
        let sweep =
            self.machine.apply(Sweep { server_facts, detailed, with_references, ..self.choices.sweep(limits)? });
        let sources = traces.iter().map(|path| self.inputs.open(path)).collect::<Result<_, _>>()?;
        let provenance = detailed.then(|| crate::provenance::of_this_command(&files)).transpose()?;
        Ok(Prepared { sweep, sources, provenance: provenance.into_iter().collect() })
    }
}
