//! What several policies with inner queues share.
//!
//! Such a policy divides the capacity among its queues, and may refuse a key that is larger than
//! the queue that it would enter.

use evictlab_sdk::Slot;

/// A share of the capacity, rounded down.
pub fn share(capacity: u64, fraction: f64) -> u64 {
    (capacity as f64 * fraction) as u64
}

/// The incoming key, while it is too large for the queue that it would enter.
///
/// It is refused only if the server needs room: one that has room stores whatever it is sent.
#[derive(Default)]
pub struct Oversized(Option<Slot>);

impl Oversized {
    /// Notes the incoming key if its size is over `limit`. A key of size 1 always fits, so that a
    /// cache of a few objects still works.
    pub fn check(&mut self, slot: Slot, size: u32, limit: u64) {
        self.0 = (u64::from(size) > limit.max(1)).then_some(slot);
    }

    /// The key to refuse, if any. It is named only once.
    pub fn take(&mut self) -> Option<Slot> {
        self.0.take()
    }
}
