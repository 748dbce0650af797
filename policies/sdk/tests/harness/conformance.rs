//! What every policy must do, tested on seeded random workloads.
//!
//! [`Cache`] and [`Expirer`] check each answer as it comes: a victim is a held key that is in
//! scope, and a reclaimed key is held and has expired. The workloads here provoke those checks with
//! reused slots, deletes, clears and changes of size.

use super::cache::{Cache, Lab, Request};
use super::expirer::Expirer;
use super::{DATABASES, declares, manifest_values};
use evictlab_sdk::driver::BuiltIn;
use evictlab_sdk::{Rng, SECOND, abi};

/// A seed picks the table's layout, the unit of the capacity and the scope, so these cover every
/// combination.
const SEEDS: std::ops::Range<u64> = 0..12;
const TABLES: [u32; 3] = [abi::TABLE_CHAINED, abi::TABLE_CHAINED_SCAN, abi::TABLE_GROUPED];
const STEPS: u32 = 3000;
/// Different keys in a workload: several times what the cache holds.
const NAMES: u32 = 200;
const MAX_SIZE: u32 = 40;

/// Each policy of a kind that ever names a key, with each seed. Prints the case, for a failure to show.
fn cases(policies: &[BuiltIn], kind: &str) -> impl Iterator<Item = (BuiltIn, u64)> {
    let mut active = policies.to_vec();
    active.retain(|&policy| declares(policy, "kind", kind) && !declares(policy, "capability", "passive"));
    assert!(!active.is_empty(), "there is no {kind} policy to test");
    let cases = active.into_iter().flat_map(|policy| SEEDS.map(move |seed| (policy, seed)));
    cases.inspect(|&(policy, seed)| println!("{}, seed {seed}", manifest_values(policy, "name")[0]))
}

/// Low numbers come more often, so that some keys are popular.
fn random_number(rng: &mut Rng) -> u32 {
    let bound = 1 + rng.below(NAMES);
    rng.below(bound)
}

fn random_name(rng: &mut Rng) -> String {
    let number = random_number(rng);
    format!("{}/{number}", number as usize % DATABASES)
}

/// The shape of the cache that a seed stands for.
struct Shape {
    seed: u64,
    max_size: u32,
    capacity: u32,
}

impl Shape {
    fn new(seed: u64) -> Self {
        let max_size = if seed.is_multiple_of(2) { 1 } else { MAX_SIZE };
        Self { seed, max_size, capacity: 15 * (max_size + 1) }
    }

    fn start(&self, lab: Lab) -> Cache {
        let lab = lab.with(|setup| {
            setup.seed = self.seed;
            setup.table = TABLES[self.seed as usize % TABLES.len()];
        });
        if self.max_size == 1 { lab.room_for(self.capacity.into()) } else { lab.room_for_bytes(self.capacity.into()) }
    }

    fn random_request<'a>(&self, name: &'a str, rng: &mut Rng) -> Request<'a> {
        Request {
            name,
            size: 1 + rng.below(self.max_size),
            ttl: (rng.below(4) > 0).then(|| u64::from(rng.below(600)) * SECOND),
            next_read: (rng.below(8) > 0).then(|| 1 + rng.below(NAMES)),
        }
    }
}

/// Plays every kind of event to an eviction policy.
pub fn eviction_workload(policy: BuiltIn, seed: u64) -> Cache {
    let shape = Shape::new(seed);
    let volatile = seed >= SEEDS.end / 2 && declares(policy, "capability", "handles-scope");
    let mut cache = shape.start(if volatile { Lab::new(policy).volatile() } else { Lab::new(policy) });
    let mut rng = Rng::new(seed);
    for step in 1..=STEPS {
        let name = random_name(&mut rng);
        let request = shape.random_request(&name, &mut rng);
        match rng.below(100) {
            0 => cache.set_capacity((shape.capacity / 2 + rng.below(shape.capacity)).into()),
            1 => cache.set_child_running(rng.below(4) == 0),
            2 if !cache.holds(&name) => cache.import(&name, abi::HAS_IDLE, rng.below(1000)),
            3 if !cache.holds(&name) => cache.import(&name, abi::HAS_COUNTER, rng.below(256)),
            4..10 => cache.wait(rng.below(5_000_000).into()),
            10..15 => cache.remove(&name, abi::DELETED),
            15..18 => cache.remove(&name, abi::EXPIRED),
            18..22 => cache.resize(&name, request.size),
            22..35 => cache.write(request),
            _ => cache.read(request),
        }
        if step == STEPS / 4 {
            cache.clear();
        }
    }
    cache
}

/// Victims are held keys, they follow from the seed alone, and no key is lost track of.
pub fn check_eviction(policies: &[BuiltIn]) {
    for (policy, seed) in cases(policies, "eviction") {
        let mut cache = eviction_workload(policy, seed);
        assert!(cache.evicted().len() > 100, "the workload must need room");
        assert_eq!(cache.evicted(), eviction_workload(policy, seed).evicted());
        // This panics unless the policy can name every key that is still in scope.
        cache.set_capacity(0);
    }
}

/// The ideal cache's fast path gives the same answers as single events.
pub fn check_fast_path(policies: &[BuiltIn]) {
    for (policy, seed) in cases(policies, "eviction") {
        let shape = Shape::new(seed);
        let mut by_events = shape.start(Lab::new(policy));
        let mut by_batches = shape.start(Lab::new(policy));
        let mut rng = Rng::new(seed);
        for _ in 0..STEPS / 3 {
            let name = random_number(&mut rng).to_string();
            let request = Request { ttl: None, ..shape.random_request(&name, &mut rng) };
            by_events.read(request);
            by_batches.read_on_fast_path(request);
        }
        assert!(!by_events.evicted().is_empty(), "the workload must need room");
        assert_eq!(by_batches.evicted(), by_events.evicted());
        assert_eq!(by_batches.refused(), by_events.refused());
    }
}

/// Plays every kind of event to an expiry policy, until it has reclaimed all keys. Returns their
/// names in that order.
pub fn expiry_workload(policy: BuiltIn, seed: u64) -> Vec<String> {
    /// The longest TTL is 2^this microseconds, nearly five hours.
    const MAX_TTL_BITS: u32 = 34;

    let mut expirer = Expirer::new(policy, |setup| {
        setup.seed = seed;
        setup.table = TABLES[seed as usize % TABLES.len()];
        setup.expire_effort = 1 + seed as u32 % 10;
    });
    let mut rng = Rng::new(seed);
    let mut reclaimed = Vec::new();
    for step in 1..=STEPS {
        let name = random_name(&mut rng);
        match rng.below(20) {
            0 => reclaimed.extend(expirer.cycle_within(1 + u64::from(rng.below(50))).reclaimed),
            1..3 => expirer.wait(rng.below(2_000_000).into()),
            3..6 => expirer.delete(&name),
            _ => expirer.set(&name, rng.bits() >> (u64::BITS - MAX_TTL_BITS + rng.below(MAX_TTL_BITS))),
        }
        if step == STEPS / 4 {
            expirer.clear();
        }
    }
    // With no more writes, each cycle puts the last one's promise of idleness to the test.
    for _ in 0..NAMES {
        expirer.wait(rng.below(1_000_000).into());
        reclaimed.extend(expirer.cycle().reclaimed);
    }
    expirer.wait(1 << MAX_TTL_BITS);
    for _ in 0..NAMES {
        reclaimed.extend(expirer.cycle().reclaimed);
    }
    assert_eq!(expirer.count(), 0, "some expired keys are never reclaimed");
    reclaimed
}

/// Only expired keys are named, all of them in the end, in an order that follows from the seed.
pub fn check_expiry(policies: &[BuiltIn]) {
    for (policy, seed) in cases(policies, "expiry") {
        let reclaimed = expiry_workload(policy, seed);
        assert!(reclaimed.len() > 100, "the workload must let keys expire");
        assert_eq!(reclaimed, expiry_workload(policy, seed));
    }
}
