//! Redis's approximate LFU: an 8-bit logarithmic counter that decays on the wall-clock minute.
//!
//! A use raises the counter with a chance that falls as the counter grows, by `lfu-log-factor`. The
//! counter loses one for each `lfu-decay-time` minutes without a use, so old favourites fade.
//! Unlike in exact LFU, only sampled keys compete.

use evictlab_sdk::abi::{INCOMING, MISS, TABLE_GROUPED, TICK};
use evictlab_sdk::{About, Eviction, Key, Micros, Pool, Rng, SECOND, Sampler, Setup, Slot};

/// Redis's `LFU_INIT_VAL`. New keys start above zero, so that they get a chance to be read.
const NEW_KEY_COUNT: u8 = 5;

/// A key's 24 bits.
#[derive(Clone, Copy, Default)]
struct Counter {
    count: u8,
    /// When the count was last brought up to date.
    minute: u16,
}

impl Counter {
    /// The counter as of `now`. With `decay_minutes` 0, it never decays.
    fn decayed(self, now: Micros, decay_minutes: u32) -> Self {
        let minute = minute(now);
        if minute == self.minute {
            return self;
        }
        let idle_minutes = u32::from(minute.wrapping_sub(self.minute));
        let periods = idle_minutes.checked_div(decay_minutes).unwrap_or(0);
        Self { count: u32::from(self.count).saturating_sub(periods) as u8, minute }
    }
}

/// The clock in whole minutes, which wraps after 45 days.
fn minute(time: Micros) -> u16 {
    (time / (60 * SECOND)) as u16
}

/// `allkeys-lfu`: evicts the sampled key with the lowest counter.
pub struct Lfu {
    counters: Sampler<Counter>,
    pool: Pool,
    rng: Rng,
    setup: Setup,
}

impl Eviction for Lfu {
    const ABOUT: About = About::new("allkeys-lfu", "Of a few sampled keys, evict the one with the lowest use counter")
        .ignores(&[INCOMING, MISS, TICK])
        .handles_scope();

    fn new(setup: &Setup) -> Self {
        // The seed is inverted so that the counters' draws differ from the sampler's.
        Self { counters: Sampler::new(setup), pool: Pool::new(setup), rng: Rng::new(!setup.seed), setup: *setup }
    }

    fn inserted(&mut self, key: &Key) {
        let count = key.imported_counter().unwrap_or(NEW_KEY_COUNT);
        self.counters.insert(key, Counter { count, minute: minute(key.time) });
    }

    fn accessed(&mut self, key: &Key) {
        if key.child_running() {
            return;
        }
        let counter = &mut self.counters[key.slot];
        *counter = counter.decayed(key.time, self.setup.lfu_decay_time);
        // The counter rises once in `odds` uses.
        let earned = f64::from(counter.count.saturating_sub(NEW_KEY_COUNT));
        let odds = earned * f64::from(self.setup.lfu_log_factor) + 1.0;
        let rises = self.rng.unit() * odds < 1.0;
        counter.count = counter.count.saturating_add(u8::from(rises));
    }

    fn updated(&mut self, key: &Key) {
        self.accessed(key);
        self.counters.update(key);
    }

    fn removed(&mut self, key: &Key) {
        self.counters.remove(key.db, key.slot);
    }

    fn victim(&mut self, now: Micros) -> Option<Slot> {
        self.pool.victim(&mut self.counters, |counter| {
            let decayed = counter.decayed(now, self.setup.lfu_decay_time);
            // Redis scores a copy; Valkey keeps the result.
            if self.setup.table == TABLE_GROUPED {
                *counter = decayed;
            }
            u64::from(u8::MAX - decayed.count)
        })
    }

    fn likely_victim(&self) -> Option<Slot> {
        self.pool.likely_victim()
    }

    fn prefetch_stored(&self, slot: Slot) {
        self.counters.prefetch(slot);
    }

    fn table_resized(&mut self, db: u16, bits: u32) {
        self.counters.resize(db, bits);
    }
}
