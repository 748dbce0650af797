//! Exact LFU without ageing. Counts are forgotten on eviction; among equals the least recently used goes.

use evictlab_sdk::abi::{INCOMING, MISS};
use evictlab_sdk::{About, Eviction, Heap, Key, Micros, Setup, Slot};

#[derive(Default)]
pub struct Lfu {
    by_count_then_use: Heap<(u64, u64)>,
    uses: u64,
}

impl Eviction for Lfu {
    const ABOUT: About =
        About::new("lfu", "Evict the least often used key, exactly").key_bytes(24).ignores(&[INCOMING, MISS]);

    fn new(_: &Setup) -> Self {
        Self::default()
    }

    fn inserted(&mut self, key: &Key) {
        self.accessed(key);
    }

    fn accessed(&mut self, key: &Key) {
        let (count, _) = self.by_count_then_use.get(key.slot).unwrap_or_default();
        self.uses += 1;
        self.by_count_then_use.set(key.slot, (count + 1, self.uses));
    }

    fn removed(&mut self, key: &Key) {
        self.by_count_then_use.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.by_count_then_use.lowest().map(|(_, slot)| slot)
    }
}
