//! evictlab's own policy, within Redis's means: 24 bits a key, sampling and the pool.
//!
//! The bits hold a key's *heat*: the logarithm of its uses, each weighed by how recent it is. That is one number
//! for both frequency and recency, and it ages without being rewritten, because the clock moves instead. The
//! clock counts turnovers of the cache, not seconds, so it suits any request rate. The victim is the sampled
//! key with the least heat per byte; its size and deadline are things that Redis has anyway.

use evictlab_sdk::abi::{INCOMING, MISS, TICK};
use evictlab_sdk::libm::{exp2f, log2f};
use evictlab_sdk::{About, Eviction, Key, Micros, Pool, SECOND, Sampler, Setting, Setup, Slot};

/// Steps of heat in one doubling. 24 bits then hold 16,384 half-lives before they wrap.
const DOUBLING: i64 = 1024;
const SPARE_BITS: u32 = 64 - 24;

#[derive(Clone, Default)]
struct Stats {
    /// The low 24 bits of the heat: all that the policy itself stores.
    heat: u32,
    size_penalty: i32,
    deadline: Micros,
}

pub struct Density {
    keys: Sampler<Stats>,
    pool: Pool,
    count: u32,
    /// The heat of one use made now.
    clock: f64,
    half_life: f64,
    size_weight: f32,
    first_use: i64,
    /// The time that a turnover of the cache has lately taken, and when the last key was stored.
    turnover: f64,
    last_insert: Micros,
    ttl_horizon: f64,
}

fn steps(doublings: f32) -> i64 {
    (doublings * DOUBLING as f32) as i64
}

/// The heat that the 24 bits stand for: the nearest to the clock.
fn unwrap(heat: u32, clock: i64) -> i64 {
    clock + ((i64::from(heat) - clock) << SPARE_BITS >> SPARE_BITS)
}

impl Density {
    fn stats(&self, key: &Key, heat: i64) -> Stats {
        let size_penalty = steps(self.size_weight * log2f(key.size as f32)) as i32;
        Stats { heat: heat as u32 & 0xFF_FFFF, size_penalty, deadline: key.deadline }
    }
}

impl Eviction for Density {
    const ABOUT: About = About::new("allkeys-density", "Of a few sampled keys, evict the fewest recent uses per byte")
        .paper("evictlab's own: docs/density.md")
        .ignores(&[INCOMING, MISS, TICK])
        .handles_scope()
        .settings(&[
            Setting::float(
                "half-life",
                0.5,
                0.01,
                100.0,
                "Turnovers of the cache in which a use loses half its weight",
            ),
            Setting::float("size-weight", 1.0, 0.0, 2.0, "The power of its size that a key's heat is divided by"),
            Setting::float(
                "first-use",
                0.3,
                0.01,
                1.0,
                "The weight of the write that stores a key; later uses weigh 1",
            ),
            Setting::float("ttl-horizon", 1.0, 0.0, 100.0, "A key that dies within this many turnovers is worth less"),
        ]);

    fn new(setup: &Setup) -> Self {
        let [half_life, size_weight, first_use, ttl_horizon, ..] = setup.settings;
        Self {
            keys: Sampler::new(setup),
            pool: Pool::new(setup),
            count: 0,
            clock: 0.0,
            half_life,
            size_weight: size_weight as f32,
            first_use: steps(log2f(first_use as f32)),
            turnover: 0.0,
            last_insert: 0,
            ttl_horizon,
        }
    }

    fn inserted(&mut self, key: &Key) {
        self.count += 1;
        let gap = if self.count > 1 { key.time - self.last_insert } else { 0 };
        self.last_insert = key.time;
        self.turnover += gap as f64 - self.turnover / f64::from(self.count);
        self.clock += DOUBLING as f64 / (self.half_life * f64::from(self.count));
        // Redis's counter grows about as the square root of the uses; an idle time says nothing of them.
        let uses = key.imported_counter().map_or(0.0, |counter| f32::from(counter.saturating_sub(5)));
        let past =
            steps(log2f(1.0 + 5.0 * uses * uses)) - steps(log2f(1.0 + key.imported_idle().unwrap_or(0) as f32) / 4.0);
        self.keys.insert(key, self.stats(key, self.clock as i64 + self.first_use + past));
    }

    fn accessed(&mut self, key: &Key) {
        if !key.child_running() {
            let (clock, stats) = (self.clock as i64, &mut self.keys[key.slot]);
            let old = unwrap(stats.heat, clock);
            let gain = steps(log2f(1.0 + exp2f(-((old - clock).abs() as f32) / DOUBLING as f32)));
            stats.heat = (old.max(clock) + gain) as u32 & 0xFF_FFFF;
        }
    }

    fn updated(&mut self, key: &Key) {
        self.accessed(key);
        self.resized(key);
        self.keys.update(key);
    }

    fn resized(&mut self, key: &Key) {
        self.keys[key.slot] = self.stats(key, self.keys[key.slot].heat.into());
    }

    fn removed(&mut self, key: &Key) {
        self.count -= 1;
        self.keys.remove(key.db, key.slot);
    }

    fn victim(&mut self, now: Micros) -> Option<Slot> {
        let (clock, horizon) =
            (self.clock as i64, (self.turnover * self.ttl_horizon).min(86_400.0 * SECOND as f64) as Micros);
        self.pool.victim(&mut self.keys, |stats| {
            let doom = match stats.deadline.checked_sub(now) {
                None => return u64::MAX,
                Some(left) if left < horizon => steps(log2f(horizon as f32 / (left + 1) as f32)),
                Some(_) => 0,
            };
            (i64::MAX / 2 - unwrap(stats.heat, clock) + i64::from(stats.size_penalty) + doom) as u64
        })
    }

    fn likely_victim(&self) -> Option<Slot> {
        self.pool.likely_victim()
    }

    fn prefetch_stored(&self, slot: Slot) {
        self.keys.prefetch(slot);
    }

    fn table_resized(&mut self, db: u16, bits: u32) {
        self.keys.resize(db, bits);
    }
}
