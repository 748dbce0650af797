//! Pages that the parent copies while a child runs.
//!
//! Values, the keys' headers and the tables lie in different pages. Changes fall on each kind at random, so
//! `touches` random touches of `pages` pages copy `pages × (1 − e^(−touches / pages))` of them.

use super::Sizes;
use crate::Slot;
use crate::memory::KeyLayout;
use evictlab_sdk::SlotSet;

/// Bytes of a page of memory on x86-64 Linux.
pub(super) const PAGE: f64 = 4096.0;
/// Bytes that are copied even if no key changes: the stacks, buffers and statistics of the two processes.
const IDLE_BYTES: f64 = 600_000.0;

#[derive(Clone)]
pub(crate) struct Copying {
    keys: KeyLayout,
    /// Bytes of values, headers and tables at the fork.
    regions: [u64; 3],
    changed: SlotSet,
    /// Keys overwritten (once each), stored and removed since; and the pages that their values span.
    overwritten: (f64, f64),
    stored: (f64, f64),
    removed: f64,
}

/// A value starts anywhere in a page.
fn pages_spanned(bytes: u64) -> f64 {
    if bytes == 0 { 0.0 } else { 1.0 + bytes as f64 / PAGE }
}

impl Copying {
    pub(super) fn new(keys: KeyLayout, sizes: &Sizes) -> Self {
        let regions = [sizes.dataset.value_memory, sizes.dataset.header_memory, sizes.tables];
        Self { keys, regions, changed: SlotSet::default(), overwritten: (0.0, 0.0), stored: (0.0, 0.0), removed: 0.0 }
    }

    pub fn overwrite(&mut self, slot: Slot, value_bytes: u64) {
        if !self.changed.contains(slot) {
            self.changed.insert(slot);
            self.overwritten = (self.overwritten.0 + 1.0, self.overwritten.1 + pages_spanned(value_bytes));
        }
    }

    pub fn store(&mut self, slot: Slot, value_bytes: u64) {
        self.changed.insert(slot);
        self.stored = (self.stored.0 + 1.0, self.stored.1 + pages_spanned(value_bytes));
    }

    pub fn remove(&mut self) {
        self.removed += 1.0;
    }

    pub(super) fn bytes(&self) -> u64 {
        // A new key copies a page only where it fills the hole of an old one; otherwise its page is new.
        let reused = self.removed.min(self.stored.0) / self.stored.0.max(1.0);
        let keys = self.overwritten.0 + self.removed;
        // Redis 7.0 keeps a key's entry and its object apart. Later servers replace one object, and so its table
        // bucket.
        let (headers, buckets) =
            if self.keys == KeyLayout::Separate { (2.0 * keys, self.removed) } else { (keys, keys) };
        let touches = [self.overwritten.1 + reused * self.stored.1, headers, buckets + self.stored.0];
        let copied = |(bytes, touches): (u64, f64)| {
            -(bytes as f64) * evictlab_sdk::libm::expm1(-touches * PAGE / bytes.max(1) as f64)
        };
        (IDLE_BYTES + self.regions.into_iter().zip(touches).map(copied).sum::<f64>()) as u64
    }
}
