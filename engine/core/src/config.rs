//! One server's set-up, in the types that the hot path wants.

use crate::costs::Calibration;
use crate::memory::{Allocator, Encodings, Layout};
use crate::persistence::Rules;
use crate::{Family, Micros, NEVER, Profile, SECOND};
use evictlab_config::{Manifest, Settings};
use evictlab_sdk::Setup;

/// A tick is scheduled when the last one ends, so real servers reach about 98 a second at `hz 100` and 465 at 500.
const TICK_LATENESS: Micros = 150;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    None,
    Bytes(u64),
    /// Only for the ideal cache.
    Keys(u64),
}

#[derive(Clone, Debug)]
pub struct Config {
    pub profile: &'static Profile,
    pub limit: Limit,
    pub layout: Layout,
    /// `used_memory` without keys, policies or command statistics.
    pub fixed_bytes: u64,
    pub tracks_latency: bool,
    /// The part of `fixed_bytes` that may be command statistics, which are then not charged again.
    pub extra_bytes: u64,
    pub(crate) tick_period: Micros,
    pub(crate) slow_cycle_ns: u64,
    pub(crate) fast_cycle_ns: u64,
    pub calibration: Calibration,
    pub persistence: Rules,
    pub(crate) clients: u64,
    pub(crate) pipeline: u64,
    /// What policies are told, but for their own settings and the capacity.
    pub(crate) setup: Setup,
}

impl Config {
    pub fn new(profile: &'static Profile, limit: Limit, settings: &Settings, seed: u64) -> Result<Self, String> {
        let number = |name| settings.int(name) as u64;
        if number("maxmemory-samples") > 64 && matches!(profile.family, Family::Redis8 | Family::Valkey) {
            return Err(format!("{} refuses maxmemory-samples above 64; use 64 or less", profile.name));
        }
        let allocator = match settings.text("allocator") {
            "jemalloc-16" => Allocator::Jemalloc16,
            "libc" => Allocator::Libc,
            _ => Allocator::Jemalloc,
        };
        let encodings = Encodings {
            hash_entries: number("hash-max-listpack-entries"),
            hash_value: settings.bytes("hash-max-listpack-value"),
            intset_entries: number("set-max-intset-entries"),
            set_entries: number("set-max-listpack-entries"),
            set_value: settings.bytes("set-max-listpack-value"),
            zset_entries: number("zset-max-listpack-entries"),
            zset_value: settings.bytes("zset-max-listpack-value"),
            list_node: settings.int("list-max-listpack-size"),
        };
        let (ideal, mut hz, extra_effort) = (profile.is_ideal(), number("hz"), number("active-expire-effort") - 1);
        let (clients, defaults) = (number("clients"), Settings::default());
        let is_dynamic = settings.is_on("dynamic-hz") && matches!(profile.family, Family::Redis7 | Family::Redis8);
        while is_dynamic && clients / hz > 200 && hz < 500 {
            hz = (2 * hz).min(500);
        }
        let shares_integers = profile.family == Family::Redis7;
        Ok(Self {
            profile,
            limit,
            layout: Layout { family: profile.family, allocator, encodings, shares_integers },
            fixed_bytes: if ideal { 0 } else { profile.empty_bytes + settings.bytes("extra-memory") },
            tracks_latency: !ideal && settings.is_on("latency-tracking"),
            extra_bytes: settings.bytes("extra-memory"),
            // The timer counts in whole milliseconds.
            tick_period: if ideal { SECOND / hz } else { 1000 / hz * 1000 + TICK_LATENESS },
            slow_cycle_ns: if ideal { NEVER } else { (25 + 2 * extra_effort) * 10_000_000 / hz },
            fast_cycle_ns: (1000 + 250 * extra_effort) * 1000,
            calibration: Calibration::default(),
            persistence: Rules::new(if ideal { &defaults } else { settings }),
            clients,
            pipeline: number("pipeline"),
            setup: Setup {
                seed,
                capacity: NEVER,
                settings: Default::default(),
                counts_keys: u32::from(matches!(limit, Limit::Keys(_))),
                table: profile.table_style(),
                samples: number("maxmemory-samples") as u32,
                lfu_log_factor: number("lfu-log-factor") as u32,
                lfu_decay_time: number("lfu-decay-time") as u32,
                expire_effort: extra_effort as u32 + 1,
            },
        })
    }

    /// `used_memory` before the first command.
    pub fn bytes_when_empty(&self, policies: [&Manifest; 2]) -> u64 {
        let metadata: u64 = policies.iter().map(|manifest| u64::from(manifest.fixed_bytes)).sum();
        if self.profile.is_ideal() { 0 } else { self.fixed_bytes + metadata }
    }
}
