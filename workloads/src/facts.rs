//! What a conf, an INFO dump or a recording says about a real server.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// Such as `redis-7.0.15`.
    pub release: Option<String>,
    /// By Redis's names, `maxmemory` and `maxmemory-policy` included.
    pub settings: BTreeMap<String, String>,
    /// The part of `used_memory` that counts against `maxmemory`, when the starting keys were taken.
    pub used_memory: Option<u64>,
    /// The part of that which the recorder's own commands took.
    pub recorder_bytes: u64,
    /// The latest fork's pause, and the mean time inside a command.
    pub fork_us: Option<f64>,
    pub command_us: Option<f64>,
    /// Resident memory over `used_memory`.
    pub fragmentation: Option<f64>,
    /// How many servers the figures add up.
    pub primaries: Option<u64>,
    /// The keys held at the start, and whether the recording lists them.
    pub keys: Option<u64>,
    pub keys_with_ttl: Option<u64>,
    pub lists_keys: bool,
    /// The requests are a server's own traffic, refills included.
    pub is_recording: bool,
    pub notes: Vec<String>,
}

/// The recorded server's own counts over the period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    pub hits: u64,
    pub misses: u64,
    pub evicted_keys: u64,
    pub expired_keys: u64,
}

impl Observed {
    pub fn combine(self, other: Self, how: fn(u64, u64) -> u64) -> Self {
        Self {
            hits: how(self.hits, other.hits),
            misses: how(self.misses, other.misses),
            evicted_keys: how(self.evicted_keys, other.evicted_keys),
            expired_keys: how(self.expired_keys, other.expired_keys),
        }
    }

    /// `None` without reads.
    pub fn hit_ratio(self) -> Option<f64> {
        let reads = self.hits as f64 + self.misses as f64;
        (reads > 0.0).then(|| self.hits as f64 / reads)
    }
}

impl Facts {
    /// Takes whatever `newer` knows.
    pub fn overlay(&mut self, newer: Self) {
        self.release = newer.release.or(self.release.take());
        self.settings.extend(newer.settings);
        self.recorder_bytes = if newer.used_memory.is_some() { newer.recorder_bytes } else { self.recorder_bytes };
        self.keys_with_ttl = newer.keys_with_ttl.or(self.keys_with_ttl);
        self.used_memory = newer.used_memory.or(self.used_memory);
        self.fork_us = newer.fork_us.or(self.fork_us);
        self.command_us = newer.command_us.or(self.command_us);
        self.fragmentation = newer.fragmentation.or(self.fragmentation);
        self.primaries = newer.primaries.or(self.primaries);
        self.keys = newer.keys.or(self.keys);
        self.lists_keys |= newer.lists_keys;
        self.is_recording |= newer.is_recording;
        self.notes.extend(newer.notes);
    }
}
