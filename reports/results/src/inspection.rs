//! What `inspect` finds in a file.

use crate::Warning;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Spread {
    pub min: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

impl Spread {
    /// `None` without values.
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_unstable_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let [min, p50, p90, p99, max] =
            [0, 50, 90, 99, 100].map(|percentile| values[(last * percentile).div_ceil(100)]);
        Some(Self { min, p50, p90, p99, max })
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct PatternRow {
    pub pattern: String,
    pub keys: u64,
    pub memory: u64,
    pub reads: u64,
    /// With no memory limit.
    pub misses: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Inspection {
    pub schema: u32,
    pub warnings: Vec<Warning>,
    pub file: String,
    pub format: String,
    pub requests: u64,
    /// Distinct keys of a trace; the keys that a snapshot or an AOF holds.
    pub keys: u64,
    pub keys_with_ttl: u64,
    pub starting_keys: u64,
    pub reads: u64,
    pub seconds: f64,
    pub requests_per_second: Option<f64>,
    pub requests_per_second_peak: u64,
    pub commands: BTreeMap<String, u64>,
    /// The server that `working_set` and the patterns' memory are for.
    pub server: String,
    /// What the keys would take if all were held at once, tables included and the empty server not.
    pub working_set: Option<u64>,
    /// With no memory limit.
    pub best_hit_ratio: Option<f64>,
    pub one_hit_keys: u64,
    /// The share of reads that go to the most read hundredth of the keys.
    pub top_percent_share: Option<f64>,
    pub zipf_exponent: Option<f64>,
    pub key_bytes: Option<Spread>,
    pub value_bytes: Option<Spread>,
    pub ttl_seconds: Option<Spread>,
    pub patterns: Vec<PatternRow>,
    /// What a recording, a conf or an INFO dump says of its server.
    pub release: Option<String>,
    pub settings: BTreeMap<String, String>,
    pub observed_hit_ratio: Option<f64>,
    pub notes: Vec<String>,
}

impl Inspection {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("an inspection is plain data") + "\n"
    }
}
