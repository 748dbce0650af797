//! A running policy as the engine sees it, in any of its three forms. Policy authors do not need this.

use crate::abi::{self, Event, Step};
use crate::{Cycle, Eviction, Expiry, Micros, Report, Setup, Slot, eviction, expiry};

/// Why a call failed, in words.
pub type Fault = Box<String>;

/// The ABI's calls. Each first delivers `events`, of which there are at most [`abi::BATCH`].
pub trait Driver: Send {
    fn events(&mut self, events: &[Event]) -> Result<(), Fault>;

    /// A slot, or [`abi::NO_SLOT`].
    fn victim(&mut self, _events: &[Event], _reason: u32, _now: Micros) -> Result<u32, Fault> {
        Err(Box::new("an expiry policy was asked for a victim".into()))
    }

    /// Fills in the answer's part of `step`, and appends the dead keys to `dead`, which starts empty.
    fn expire_step(&mut self, _events: &[Event], _step: &mut Step, _dead: &mut Vec<Slot>) -> Result<(), Fault> {
        Err(Box::new("an eviction policy was asked to expire keys".into()))
    }

    fn quota_events(&self) -> u32 {
        0
    }

    fn ghosts(&self) -> u32 {
        0
    }

    fn report(&mut self) -> Result<String, Fault>;

    /// The size of the policy's own address space, if it has one.
    fn private_bytes(&self) -> Option<u64> {
        None
    }
}

/// A policy compiled into this program.
pub trait Native: Driver + Sized + 'static {
    fn manifest() -> String;
    fn start(setup: &Setup) -> Self;
}

/// A policy that ships with the engine.
#[derive(Clone, Copy)]
pub struct BuiltIn {
    pub manifest: fn() -> String,
    pub start: fn(&Setup) -> Box<dyn Driver>,
}

impl BuiltIn {
    pub const fn eviction<P: Eviction>() -> Self {
        Self::of::<Evicting<P>>()
    }

    pub const fn expiry<P: Expiry>() -> Self {
        Self::of::<Expiring<P>>()
    }

    const fn of<N: Native>() -> Self {
        Self { manifest: N::manifest, start: |setup| Box::new(N::start(setup)) }
    }
}

pub struct Evicting<P> {
    policy: P,
    setup: Setup,
}

impl<P: Eviction> Native for Evicting<P> {
    fn manifest() -> String {
        P::ABOUT.manifest("eviction")
    }

    fn start(setup: &Setup) -> Self {
        Self { policy: P::new(setup), setup: *setup }
    }
}

impl<P: Eviction> Driver for Evicting<P> {
    fn events(&mut self, events: &[Event]) -> Result<(), Fault> {
        eviction::deliver(&mut self.policy, &mut self.setup, events);
        Ok(())
    }

    #[inline]
    fn victim(&mut self, events: &[Event], reason: u32, now: Micros) -> Result<u32, Fault> {
        eviction::deliver(&mut self.policy, &mut self.setup, events);
        let slot = if reason == abi::FOR_ROOM { self.policy.victim(now) } else { self.policy.over_quota() };
        Ok(slot.map_or(abi::NO_SLOT, |slot| slot.0))
    }

    fn quota_events(&self) -> u32 {
        self.policy.quota_events().iter().fold(0, |mask, kind| mask | 1 << kind)
    }

    #[inline]
    fn ghosts(&self) -> u32 {
        self.policy.ghosts()
    }

    fn report(&mut self) -> Result<String, Fault> {
        let mut report = Report::default();
        self.policy.report(&mut report);
        Ok(report.0)
    }
}

pub struct Expiring<P> {
    policy: P,
    setup: Setup,
}

impl<P: Expiry> Native for Expiring<P> {
    fn manifest() -> String {
        P::ABOUT.manifest("expiry")
    }

    fn start(setup: &Setup) -> Self {
        Self { policy: P::new(setup), setup: *setup }
    }
}

impl<P: Expiry> Driver for Expiring<P> {
    fn events(&mut self, events: &[Event]) -> Result<(), Fault> {
        expiry::deliver(&mut self.policy, &self.setup, events);
        Ok(())
    }

    fn expire_step(&mut self, events: &[Event], step: &mut Step, dead: &mut Vec<Slot>) -> Result<(), Fault> {
        expiry::deliver(&mut self.policy, &self.setup, events);
        self.policy.run(&mut Cycle { step, dead });
        Ok(())
    }

    fn report(&mut self) -> Result<String, Fault> {
        let mut report = Report::default();
        self.policy.report(&mut report);
        Ok(report.0)
    }
}
