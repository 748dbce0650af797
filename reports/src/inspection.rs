//! What `inspect` finds in a file.

use crate::Warning;
use crate::text::{bytes, count, grid, inert, list, percent, seconds};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::Write;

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

    fn describe(self, unit: impl Fn(f64) -> String) -> String {
        let [min, p50, p90, p99, max] = [self.min, self.p50, self.p90, self.p99, self.max].map(unit);
        format!("median {p50}, 90% up to {p90}, 99% up to {p99}, from {min} to {max}")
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

    pub fn to_text(&self) -> String {
        let mut text = crate::warning::as_lines(&self.warnings);
        let mut line = |name: &str, value: Option<String>| {
            value
                .filter(|value| !value.is_empty())
                .into_iter()
                .for_each(|value| _ = writeln!(text, "{name:<16}{}", inert(&value)));
        };
        let size = |size: f64| bytes(size as u64);
        let has_keys = self.keys > 0 || self.release.is_none() && self.settings.is_empty();
        line("file", Some(format!("{} ({})", self.file, self.format)));
        line("server", self.release.clone());
        line(
            "settings",
            Some(self.settings.iter().map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ")),
        );
        line(
            "requests",
            (self.requests > 0).then(|| {
                format!("{} over {}, {} of them reads", count(self.requests), seconds(self.seconds), count(self.reads))
            }),
        );
        line(
            "rate",
            self.requests_per_second.map(|rate| {
                format!("{} a second, {} at the peak", count(rate.round() as u64), count(self.requests_per_second_peak))
            }),
        );
        line("commands", Some(list(&self.command_shares())));
        line("keys", has_keys.then(|| format!("{}, {} with a TTL", count(self.keys), count(self.keys_with_ttl))));
        line("starting keys", (self.starting_keys > 0 && self.requests > 0).then(|| count(self.starting_keys)));
        line(
            "working set",
            self.working_set.map(|size| format!("{} on {}, besides the empty server", bytes(size), self.server)),
        );
        line("hit ratio", self.best_hit_ratio.map(|ratio| format!("{} with no memory limit", percent(ratio))));
        line("observed", self.observed_hit_ratio.map(|ratio| format!("{}, measured by the server", percent(ratio))));
        line("one-hit keys", (self.reads > 0).then(|| format!("{} are read exactly once", count(self.one_hit_keys))));
        line(
            "popularity",
            self.top_percent_share.map(|share| format!("the top 1% of keys get {} of reads", percent(share))),
        );
        line("skew", self.zipf_exponent.map(|exponent| format!("Zipf exponent about {exponent:.2}")));
        line("key names", self.key_bytes.map(|spread| spread.describe(size)));
        line("string values", self.value_bytes.map(|spread| spread.describe(size)));
        line("TTLs", self.ttl_seconds.map(|spread| spread.describe(seconds)));
        if !self.patterns.is_empty() {
            let header = ["pattern", "keys", "memory", "reads", "misses with no limit"].map(String::from).into();
            let row = |row: &PatternRow| {
                vec![row.pattern.clone(), count(row.keys), bytes(row.memory), count(row.reads), count(row.misses)]
            };
            _ = write!(text, "\n{}", grid(header, self.patterns.iter().map(row), 1));
        }
        text
    }

    fn command_shares(&self) -> Vec<String> {
        let (total, mut commands) = (self.commands.values().sum::<u64>(), self.commands.iter().collect::<Vec<_>>());
        commands.sort_by_key(|&(_, calls)| std::cmp::Reverse(calls));
        commands
            .into_iter()
            .map(|(name, &calls)| format!("{name} {:.1}%", 100.0 * calls as f64 / total as f64))
            .collect()
    }
}
