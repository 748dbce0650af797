//! Exact LFU: every key counts its uses, and the lowest count goes.
//!
//! Unlike Redis's `allkeys-lfu`, counts never age, so a key that was once popular can stay for
//! ever. Counts are forgotten on eviction, and among equals the least recently used goes.

use evictlab_sdk::abi::{INCOMING, MISS};
use evictlab_sdk::{About, Eviction, Heap, Key, Micros, Setup, Slot};

/// A key's count, then its last use. A tuple compares with fewer branches than a derived struct.
type Rank = (u64, u64);

/// `lfu`: evicts the key with the fewest uses since it was stored.
#[derive(Default)]
pub struct Lfu {
    ranks: Heap<Rank>,
    /// Uses of all keys so far: the clock for a key's last use.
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
        let (count, _) = self.ranks.get(key.slot).unwrap_or_default();
        self.uses += 1;
        self.ranks.set(key.slot, (count + 1, self.uses));
    }

    fn removed(&mut self, key: &Key) {
        self.ranks.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.ranks.lowest().map(|(_, slot)| slot)
    }
}
