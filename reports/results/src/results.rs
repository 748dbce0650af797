//! The results' JSON schema. Names follow Redis's INFO; sizes are bytes and ratios are fractions.

use crate::{ApplicationFigures, Planned, Provenance, Role, Study, Warning};
use serde::{Deserialize, Serialize, Serializer};
use std::collections::{BTreeMap, BTreeSet};

/// Fields may be added within a schema; none is removed or changed.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    pub schema: u32,
    pub warnings: Vec<Warning>,
    #[serde(flatten)]
    pub planned: Option<Planned>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub study: Option<Study>,
    pub runs: Vec<Run>,
    /// Clairvoyant runs that were added for the charts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Run>,
    /// The policy that others are measured against, if the user named one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub provenance: Vec<Provenance>,
    pub basis: Basis,
    /// Runs that a plugin ended, one message each.
    pub failures: Vec<String>,
    /// What the reader of these numbers should know: assumptions, approximations and doubts.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub trace: String,
    pub server: String,
    pub policy: String,
    /// The policy reads the future, so no server could run it.
    pub clairvoyant: bool,
    pub expiry: String,
    pub maxmemory: u64,
    pub max_keys: u64,
    /// Those that were given or derived; the rest have their defaults.
    pub settings: BTreeMap<String, String>,
    pub seed: u64,
    /// Set if the figures are estimated from a sample of the keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    /// What the run is to a plan. Its other probes have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Which of a study's workloads and sweeps it belongs to, counted through both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<u32>,

    pub requests: u64,
    /// As it was asked for, if there was one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub warmup: String,
    pub warmup_requests: u64,
    pub seconds: f64,
    pub hits: u64,
    pub misses: u64,
    /// `None` without reads.
    pub hit_ratio: Option<f64>,
    pub byte_hit_ratio: Option<f64>,
    pub misses_by_cause: MissCauses,
    /// The same set-up with other seeds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<Repeat>,

    pub keys: u64,
    pub keys_with_ttl: u64,
    pub evicted_keys: u64,
    pub expired_keys: u64,
    pub rejected_writes: u64,
    pub stale_keys_mean: f64,
    pub stale_keys_peak: u64,
    pub stale_bytes_mean: f64,
    pub stale_bytes_peak: u64,
    pub reclaim_seconds_mean: f64,
    pub reclaim_seconds_max: f64,

    pub used_memory: u64,
    pub used_memory_peak: u64,
    pub memory: MemoryParts,

    pub backend_reads: u64,
    pub backend_reads_peak: u64,

    /// Only with the application model.
    #[serde(flatten)]
    pub application: Option<ApplicationFigures>,
    /// The ideal cache has none.
    #[serde(flatten)]
    pub costs: Option<Costs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<Measured>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<Recording>,
    /// By `POLICY.NAME`.
    pub counters: BTreeMap<String, u64>,
    pub log: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "on_one_line")]
    pub timeline: Vec<Moment>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prefixes: Vec<PrefixRow>,
    /// Words of the prefixes and hot keys that do not vary from key to key, and so are not masked.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub fixed_words: BTreeSet<String>,
}

fn is_zero(number: &f64) -> bool {
    *number == 0.0
}

fn on_one_line<S: Serializer>(moments: &[Moment], serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::value::to_raw_value(moments).map_err(serde::ser::Error::custom)?.serialize(serializer)
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub one_in: u64,
    /// Twice the standard error.
    pub hit_ratio_error: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Repeat {
    pub seed: u64,
    pub hit_ratio: f64,
}

/// The step of a run that ends `seconds` after counting began.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Moment {
    pub seconds: f64,
    pub hit_ratio: Option<f64>,
    pub used_memory: u64,
    pub backend_reads_per_second: f64,
    #[serde(skip_serializing_if = "is_zero")]
    pub stale_reads_per_second: f64,
    /// Shed by the backend, or writes to a cache that was down.
    #[serde(skip_serializing_if = "is_zero")]
    pub failed_requests_per_second: f64,
}

/// The keys whose names have one pattern. `keys` and `memory` are at the end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PrefixRow {
    pub pattern: String,
    pub hits: u64,
    pub misses: u64,
    pub keys: u64,
    pub memory: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MissCauses {
    /// The key had never been stored.
    pub never_stored: u64,
    pub evicted: u64,
    pub expired: u64,
    pub deleted: u64,
    /// Its latest write was refused, or the policy turned it away.
    pub refused: u64,
    /// The server was down.
    pub unreachable: u64,
}

/// The parts of `used_memory` at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemoryParts {
    pub server: u64,
    pub keys: u64,
    pub tables: u64,
    pub policies: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Costs {
    pub aof_bytes_written: u64,
    pub aof_fsyncs: u64,
    pub aof_rewrites: u64,
    pub rdb_saves: u64,
    pub rdb_saves_failed: u64,
    pub rdb_bytes_last: u64,
    pub disk_bytes_written: u64,
    pub disk_bytes_peak: u64,
    pub crash_loss_mean: f64,
    pub crash_loss_max: u64,
    pub crash_loss_seconds_mean: f64,
    pub crash_loss_seconds_max: f64,
    /// Where the machine's costs come from.
    pub calibration: String,
    pub cow_bytes_peak: u64,
    pub ram_peak: u64,
    pub fork_us_max: f64,
    pub child_seconds_max: f64,
    pub restart_seconds: f64,
    pub cpu_seconds: CpuSeconds,
    pub cpu_seconds_total: f64,
    pub latency_us: Latency,
    pub stall_us_max: f64,
    pub thread_utilization: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CpuSeconds {
    pub commands: f64,
    pub cron: f64,
    pub expiry: f64,
    pub eviction: f64,
    pub persistence: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Latency {
    pub p50: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

/// What a real server did with the same requests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Measured {
    pub hits: u64,
    pub misses: u64,
    pub hit_ratio: Option<f64>,
    pub keys: u64,
    pub evicted_keys: u64,
    pub expired_keys: u64,
    pub rejected_writes: u64,
    pub used_memory: u64,
    pub used_memory_peak: u64,
    pub aof_rewrites: u64,
    pub rdb_saves: u64,
    pub rdb_bytes_last: u64,
    pub cow_bytes_peak: u64,
    pub fork_us_max: f64,
    pub cpu_seconds_total: f64,
    /// As the client saw it, from when each request was due.
    pub latency_us: Latency,
}

/// Which fields are not counted by the simulation. Every other figure is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basis {
    /// From counted work and a calibration.
    pub modelled: Vec<String>,
    /// On a real server.
    pub measured: Vec<String>,
    pub counted: String,
}

impl Default for Basis {
    fn default() -> Self {
        let names = |text: &str| text.split_whitespace().map(String::from).collect();
        let modelled = "cow_bytes_peak ram_peak fork_us_max child_seconds_max restart_seconds crash_loss_mean crash_loss_max \
            crash_loss_seconds_mean crash_loss_seconds_max cpu_seconds cpu_seconds_total latency_us stall_us_max thread_utilization \
            outage_seconds full_sync";
        Self {
            modelled: names(modelled),
            measured: names("measured recording.observed_hit_ratio"),
            counted: "every other figure".into(),
        }
    }
}

/// A smaller gap between a recording's hit ratio and its settled one is not worth a word.
pub const SETTLED_GAP: f64 = 0.003;

/// What is added when the trace is a real server's traffic.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recording {
    /// Measured by the recorded server over the same period.
    pub observed_hit_ratio: Option<f64>,
    /// The run has that server's policy and limit.
    pub as_recorded: bool,
    /// The hit ratio of the second half, where the start no longer shows. `None` if the recording is too short to know.
    pub settled_hit_ratio: Option<f64>,
    pub refills_kept: u64,
    pub refills_dropped: u64,
    pub refills_supplied: u64,
    /// Misses of keys that the recorded server held and nothing is known to refill.
    pub unrefilled_misses: u64,
    pub unknown_sizes: u64,
}

impl Results {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("results are plain data") + "\n"
    }

    /// Adds a failure unless it is there.
    pub fn fail(&mut self, failure: String) {
        if !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
    }

    /// Adds a note unless it is there.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
