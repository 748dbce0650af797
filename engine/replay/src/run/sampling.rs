//! A server for one key in N: as much smaller, and with as much less done by its timer.

use evictlab_config::Manifest;
use evictlab_core::memory::HISTOGRAM_BYTES;
use evictlab_core::{Config, Limit};
use evictlab_sdk::Slot;
use evictlab_sdk::abi::{Event, Step};
use evictlab_sdk::driver::{Driver, Fault};

pub(super) fn shrink(config: &mut Config, one_in: u64) {
    // The core would charge each command's statistics whole. Nearly every workload has a GET and a SET.
    let statistics = if std::mem::take(&mut config.tracks_latency) { 2 * HISTOGRAM_BYTES } else { 0 };
    config.fixed_bytes = (config.fixed_bytes + statistics.saturating_sub(config.extra_bytes)) / one_in;
    if let Limit::Bytes(limit) | Limit::Keys(limit) = &mut config.limit {
        *limit = ((*limit + one_in / 2) / one_in).max(1);
    }
}

/// An expiry policy that does one Nth of its work. Left alone, it would keep a small keyspace far too clean.
pub(super) struct Thinned {
    policy: Box<dyn Driver>,
    one_in: u64,
    /// A sampling policy's cycle cannot be made smaller, so it gets one whole cycle in N. Others get less time.
    skips: bool,
    /// Slow and fast cycles asked for, and whether the last that ran was cut short.
    cycles: [u64; 2],
    unfinished: u32,
}

impl Thinned {
    pub fn wrap(policy: Box<dyn Driver>, manifest: &Manifest, one_in: u64) -> Box<dyn Driver> {
        let skips = manifest.samples_keys;
        if one_in == 1 { policy } else { Box::new(Self { policy, one_in, skips, cycles: [0; 2], unfinished: 0 }) }
    }
}

impl Driver for Thinned {
    fn events(&mut self, events: &[Event]) -> Result<(), Fault> {
        self.policy.events(events)
    }

    fn expire_step(&mut self, events: &[Event], step: &mut Step, dead: &mut Vec<Slot>) -> Result<(), Fault> {
        let cycles = &mut self.cycles[usize::from(step.fast != 0)];
        *cycles += 1;
        if self.skips && !cycles.is_multiple_of(self.one_in) {
            step.unfinished = self.unfinished;
            return self.policy.events(events);
        }
        let whole = step.budget_ns;
        step.budget_ns /= if self.skips { 1 } else { self.one_in };
        self.policy.expire_step(events, step, dead)?;
        (step.budget_ns, self.unfinished) = (whole, step.unfinished);
        Ok(())
    }

    fn report(&mut self) -> Result<String, Fault> {
        self.policy.report()
    }
}
