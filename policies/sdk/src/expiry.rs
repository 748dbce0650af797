//! The expiry trait, and how events reach it.

use crate::abi::{self, Event, Step};
use crate::{About, Key, Micros, Report, Setup, Slot};

/// Finds dead keys that no request has touched. It sees only keys that have a deadline.
///
/// The engine still checks the deadline at every lookup, so no policy can cause a dead value to be served.
pub trait Expiry: Sized + Send + 'static {
    const ABOUT: About;

    fn new(setup: &Setup) -> Self;

    /// A key gained a deadline.
    fn inserted(&mut self, key: &Key);
    /// A key's deadline moved.
    fn updated(&mut self, key: &Key) {
        self.removed(key);
        self.inserted(key);
    }
    /// A key left or lost its deadline. Keys that the policy named itself are not reported again.
    fn removed(&mut self, key: &Key);
    /// Names dead keys with [`Cycle::expire`], and forgets them, until done or [`Cycle::out_of_time`].
    fn run(&mut self, cycle: &mut Cycle);

    /// Every key is gone.
    fn cleared(&mut self, setup: &Setup) {
        *self = Self::new(setup);
    }
    /// Pass this on to a [`crate::Sampler`].
    fn table_resized(&mut self, _db: u16, _bits: u32) {}
    fn report(&self, _report: &mut Report) {}
}

/// One turn of an expiry policy, with a budget of modelled time.
pub struct Cycle<'a> {
    pub(crate) step: &'a mut Step,
    pub(crate) dead: &'a mut Vec<Slot>,
}

impl Cycle<'_> {
    #[inline]
    pub fn now(&self) -> Micros {
        self.step.now
    }

    /// Whether this is a short cycle between requests, granted because the last one ran out of time.
    pub fn is_fast(&self) -> bool {
        self.step.fast != 0
    }

    /// Pays for looking at a key, and says whether it is dead.
    #[inline]
    pub fn is_dead(&mut self, deadline: Micros) -> bool {
        self.step.visited += 1;
        self.step.now > deadline
    }

    #[inline]
    pub fn expire(&mut self, slot: Slot) {
        self.dead.push(slot);
    }

    /// Whether the budget is spent. Ask only when work is left: a yes earns fast cycles.
    #[inline]
    pub fn out_of_time(&mut self) -> bool {
        let step = &mut *self.step;
        let spent = step.visited * u64::from(step.visit_ns) + self.dead.len() as u64 * u64::from(step.delete_ns);
        step.unfinished = u32::from(spent >= step.budget_ns);
        step.unfinished != 0
    }

    /// Says that none of the keys held needs a cycle before `time`, so that a replay can skip idle ticks.
    pub fn idle_until(&mut self, time: Micros) {
        self.step.idle_until = time;
    }
}

pub(crate) fn deliver<P: Expiry>(policy: &mut P, setup: &Setup, events: &[Event]) {
    for event in events {
        match event.kind {
            abi::INSERT => policy.inserted(event),
            abi::UPDATE => policy.updated(event),
            abi::REMOVE => policy.removed(event),
            abi::CLEAR => policy.cleared(setup),
            abi::RESIZE => policy.table_resized(event.db, event.detail),
            _ => {}
        }
    }
}
