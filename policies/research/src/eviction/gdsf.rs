//! Greedy-Dual-Size-Frequency. The newcomer competes with the rest, so it can be its own victim.

use evictlab_sdk::abi::MISS;
use evictlab_sdk::{About, Eviction, Heap, Key, Micros, Setup, Slot, SlotMap};

#[derive(Default)]
pub struct Gdsf {
    by_priority_then_use: Heap<(f64, u64)>,
    counts: SlotMap<u32>,
    /// The last victim's priority. Adding it to new priorities ages the old ones.
    inflation: f64,
    uses: u64,
}

impl Eviction for Gdsf {
    const ABOUT: About = About::new("gdsf", "Evict the key with the fewest uses per byte, with ageing")
        .paper("Cherkasova, HP Labs 1998")
        .key_bytes(24)
        .ignores(&[MISS]);

    fn new(_: &Setup) -> Self {
        Self::default()
    }

    fn incoming(&mut self, key: &Key) {
        self.counts[key.slot] = 0;
        self.accessed(key);
    }

    fn refused(&mut self, key: &Key) {
        self.removed(key);
    }

    fn inserted(&mut self, _: &Key) {}

    fn accessed(&mut self, key: &Key) {
        let count = &mut self.counts[key.slot];
        *count = count.saturating_add(1);
        self.uses += 1;
        let priority = self.inflation + f64::from(*count) * 1e6 / f64::from(key.size);
        self.by_priority_then_use.set(key.slot, (priority, self.uses));
    }

    fn resized(&mut self, key: &Key) {
        self.counts[key.slot] -= 1;
        self.accessed(key);
    }

    fn removed(&mut self, key: &Key) {
        self.by_priority_then_use.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        let ((priority, _), slot) = self.by_priority_then_use.lowest()?;
        self.inflation = priority;
        Some(slot)
    }
}
