//! Hyperbolic caching (Blankstein, Sen and Freedman, USENIX ATC 2017).
//!
//! A key's priority is its uses divided by its time in the cache. Priorities fall at different
//! rates, so keys cannot be kept in order, and the victim is the lowest of a sample. This is the
//! paper's size-aware form, with age counted in requests.

use evictlab_sdk::abi::{INCOMING, MISS};
use evictlab_sdk::{About, Bag, Eviction, Key, Micros, Setting, Setup, Slot};

struct Usage {
    /// The number of the request that stored the key.
    stored_at: u64,
    uses: u32,
    size: u32,
}

/// `hyperbolic`: evicts the sampled key with the lowest rate of use per byte.
pub struct Hyperbolic {
    keys: Bag<Usage>,
    /// The number of the latest request that stored or used a key.
    request: u64,
    samples: u32,
}

impl Eviction for Hyperbolic {
    const ABOUT: About = About::new("hyperbolic", "Of a sample, evict the fewest uses per byte and time stored")
        .paper("Blankstein, Sen and Freedman, USENIX ATC 2017")
        .key_bytes(8)
        .ignores(&[INCOMING, MISS])
        .settings(&[Setting::int("samples", 64, 1, 4096, "Keys compared for each victim")]);

    fn new(setup: &Setup) -> Self {
        Self { keys: Bag::new(setup.seed), request: 0, samples: setup.settings[0] as u32 }
    }

    fn inserted(&mut self, key: &Key) {
        self.request = key.request;
        self.keys.insert(key.slot, Usage { stored_at: key.request, uses: 1, size: key.size });
    }

    fn accessed(&mut self, key: &Key) {
        self.request = key.request;
        let usage = &mut self.keys[key.slot];
        usage.uses = usage.uses.saturating_add(1);
        usage.size = key.size;
    }

    fn resized(&mut self, key: &Key) {
        self.keys[key.slot].size = key.size;
    }

    fn removed(&mut self, key: &Key) {
        self.keys.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        let age = |usage: &Usage| (self.request - usage.stored_at + 1) as i64 as f64;
        self.keys.lowest(self.samples, |usage| f64::from(usage.uses) / (age(usage) * f64::from(usage.size)))
    }
}
