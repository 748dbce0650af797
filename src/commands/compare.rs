use super::ReadOptions;
use crate::console::with_progress;
use crate::failure::Failure;
use crate::output::ResultOptions;
use evictlab_replay::{Sweep, Warmup, compare, read_calibration, read_conf, read_info};
use evictlab_reports::Results;
use evictlab_workloads::{Facts, Options, Source};
use std::path::PathBuf;

pub const EXAMPLES: &str = "\
A comma list is a sweep: every combination is replayed.

Examples:
  evictlab compare trace.csv.zst --policy allkeys-lru,allkeys-lfu,sieve,./mine.wasm --maxmemory 8mb,24mb
  evictlab compare live.evl --maxmemory 2gb,4gb,8gb
  evictlab compare monitor.log --snapshot dump.rdb --info info.txt --conf redis.conf
  evictlab compare trace.csv --policy allkeys-lru --maxmemory 10% --set maxmemory-samples=3,5,10
  evictlab compare trace.csv --set hz=1,10,100,500 --expiry redis,timer-wheel
  evictlab compare trace.csv --set appendonly=no,yes --set appendfsync=always,everysec,no
  zstdcat trace.bin.zst | evictlab compare - --server ideal --policy lru,s3-fifo,belady --max-keys 20000 --json";

#[derive(clap::Args)]
#[group(id = "sweep")]
pub struct Arguments {
    /// Traces, recordings, MONITOR logs, RDB or AOF files, perhaps compressed; - is standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Eviction policies: built-in names (see `plugin list`), or paths of .wasm and .so files
    #[arg(long, value_delimiter = ',')]
    policy: Vec<String>,
    /// Limits in Redis's units (1m is 10^6 bytes, 1mb is 2^20, 0 is none), or as 10% of what all the keys would take
    #[arg(long, value_delimiter = ',', value_name = "SIZE", allow_hyphen_values = true)]
    maxmemory: Vec<String>,
    /// Limits in objects, for --server ideal
    #[arg(long, value_delimiter = ',', value_name = "COUNT")]
    max_keys: Vec<u64>,
    /// redis-7.0, redis-8.8, valkey-9.1 or ideal [default: the recording's, or redis-8.8]
    #[arg(long, value_delimiter = ',')]
    server: Vec<String>,
    /// Expiry policies: built-in names or plugin paths [default: redis]
    #[arg(long, value_delimiter = ',', value_name = "POLICY")]
    expiry: Vec<String>,
    /// Any of `evictlab settings`, or a policy's own POLICY.NAME; may be repeated
    #[arg(long, value_name = "NAME=V1,V2", value_parser = assignment)]
    set: Vec<(String, Vec<String>)>,
    /// What is replayed but not counted: a duration (5m) or a share of the requests (20%)
    #[arg(long, default_value = "0")]
    warmup: Warmup,
    /// Seeds for sampling and hashing [default: 1]
    #[arg(long, value_delimiter = ',')]
    seed: Vec<u64>,
    /// Threads; results do not depend on it [default: every core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Start from this redis.conf; other options override it
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    conf: Option<PathBuf>,
    /// Take the version and limits from this INFO dump and, with --snapshot, the server's overhead
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    info: Option<PathBuf>,
    /// Start with the keys of this RDB file
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    snapshot: Option<PathBuf>,
    /// Model CPU and latency with this file from `evictlab calibrate` [default: another machine's]
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    calibration: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
    #[command(flatten)]
    pub output: ResultOptions,
}

fn assignment(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, values) = text.split_once('=').ok_or("write NAME=VALUE, as in hz=10,100")?;
    Ok((name.trim().into(), values.split(',').map(String::from).collect()))
}

impl Arguments {
    /// Reads the side files and opens the traces.
    pub fn prepare(&self) -> Result<(Sweep, Vec<Source>), Failure> {
        let side_files = [&self.conf, &self.info, &self.snapshot, &self.calibration].into_iter().flatten();
        self.output.check(&self.traces.iter().chain(side_files).map(PathBuf::as_path).collect::<Vec<_>>())?;
        let sweep = Sweep {
            servers: self.server.clone(),
            policies: self.policy.clone(),
            expiries: self.expiry.clone(),
            maxmemory: self.maxmemory.clone(),
            max_keys: self.max_keys.clone(),
            settings: self.set.clone(),
            server_facts: self.info.as_deref().map_or(Ok(Facts::default()), read_info)?,
            conf: self.conf.as_deref().map_or(Ok(Facts::default()), read_conf)?,
            calibration: self.calibration.as_deref().map(read_calibration).transpose()?,
            warmup: self.warmup,
            seeds: self.seed.clone(),
            jobs: self.jobs.map_or(0, usize::from),
            ..Sweep::default()
        };
        let mut sources = self.traces.iter().map(|path| self.reading.open(path)).collect::<Result<Vec<_>, _>>()?;
        for (source, path) in sources.iter_mut().zip(self.snapshot.iter().cycle()) {
            source.start_from(Source::open(path, Options::default())?)?;
        }
        Ok((sweep, sources))
    }
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let ((sweep, mut sources), mut results) = (arguments.prepare()?, Results::default());
    with_progress(|progress| {
        sources.iter_mut().try_for_each(|source| compare(source, &sweep, &mut results, progress))
    })?;
    arguments.output.show(&results)
}
