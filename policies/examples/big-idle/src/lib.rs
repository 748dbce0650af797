//! An eviction policy. The engine owns keys, bytes and time; a policy only says which key goes next.

use evictlab_sdk::{About, Bag, Eviction, Key, Micros, Setting, Setup, Slot};

struct BigIdle {
    /// Each key's last use and size.
    keys: Bag<(Micros, u32)>,
    samples: u32,
}

impl Eviction for BigIdle {
    const ABOUT: About = About::new("big-idle", "Of a sample, evict the largest size × idle time")
        .key_bytes(8)
        .settings(&[Setting::int("samples", 16, 1, 1000, "Keys compared for each victim")]);

    fn new(setup: &Setup) -> Self {
        Self { keys: Bag::new(setup.seed), samples: setup.settings[0] as u32 }
    }

    fn inserted(&mut self, key: &Key) {
        self.keys.insert(key.slot, (key.time, key.size));
    }

    fn accessed(&mut self, key: &Key) {
        self.keys[key.slot] = (key.time, key.size);
    }

    fn removed(&mut self, key: &Key) {
        self.keys.remove(key.slot);
    }

    fn victim(&mut self, now: Micros) -> Option<Slot> {
        self.keys.lowest(self.samples, |&(used, size)| -((now - used + 1) as f64) * f64::from(size))
    }
}

evictlab_sdk::export_eviction!(BigIdle);
