//! Redis's active expiry since version 6: a cursor sweeps the TTL table, and goes on while many keys are dead.

use evictlab_sdk::abi::{NEVER, TABLE_CHAINED, TABLE_GROUPED};
use evictlab_sdk::{About, Cycle, Expiry, Key, Micros, Sampler, Setup, Slot};

const DATABASES_PER_CYCLE: usize = 16;
const ROUNDS_PER_TIME_CHECK: u32 = 16;

/// A database's cursor, and what its passes have shown about the next death.
#[derive(Clone, Copy, Default)]
struct Sweep {
    cursor: u32,
    /// No key dies before this. Known after a whole pass, and lowered by each new deadline.
    earliest: Micros,
    earliest_this_pass: Micros,
}

pub struct ExpireCycle {
    deadlines: Sampler<Micros>,
    sweeps: Vec<Sweep>,
    next_db: usize,
    timed_out: bool,
    keys_per_round: u32,
    tolerated_percent: u32,
    table: u32,
    bucket: Vec<Slot>,
}

impl ExpireCycle {
    fn sweep_of(&mut self, db: u16) -> &mut Sweep {
        let db = usize::from(db);
        self.sweeps.resize(self.sweeps.len().max(db + 1), Sweep::default());
        &mut self.sweeps[db]
    }

    fn expect(&mut self, key: &Key) {
        let sweep = self.sweep_of(key.db);
        sweep.earliest = sweep.earliest.min(key.deadline);
        sweep.earliest_this_pass = sweep.earliest_this_pass.min(key.deadline);
    }

    /// Returns whether the database deserves another round.
    fn round(&mut self, db: usize, cycle: &mut Cycle) -> bool {
        let (keys, buckets) = (self.deadlines.count(db), self.deadlines.buckets(db));
        // The server leaves a nearly empty table alone until it has shrunk.
        if keys == 0 || (buckets > 4 && u64::from(keys) * 100 < buckets) {
            return false;
        }
        let wanted = keys.min(self.keys_per_round);
        let (sweep, mut seen, mut dead) = (&mut self.sweeps[db], 0, 0);
        for _ in 0..wanted * if self.table == TABLE_GROUPED { 10 } else { 20 } {
            sweep.cursor = self.deadlines.sweep(db, sweep.cursor, &mut self.bucket);
            for slot in self.bucket.drain(..) {
                seen += 1;
                if cycle.is_dead(self.deadlines[slot]) {
                    dead += 1;
                    cycle.expire(slot);
                    self.deadlines.remove(db as u16, slot);
                } else {
                    sweep.earliest_this_pass = sweep.earliest_this_pass.min(self.deadlines[slot]);
                }
            }
            if sweep.cursor == 0 {
                sweep.earliest = std::mem::replace(&mut sweep.earliest_this_pass, NEVER);
                if self.table != TABLE_CHAINED {
                    return false;
                }
            }
            if seen >= wanted {
                break;
            }
        }
        seen == 0 || dead * 100 / seen > self.tolerated_percent
    }
}

impl Expiry for ExpireCycle {
    const ABOUT: About =
        About::new("redis", "Sweep 20 keys a tick, and go on while over 10% of them are dead").samples_keys();

    fn new(setup: &Setup) -> Self {
        let extra_effort = setup.expire_effort - 1;
        Self {
            deadlines: Sampler::new(setup),
            sweeps: Vec::new(),
            next_db: 0,
            timed_out: false,
            keys_per_round: 20 + 5 * extra_effort,
            tolerated_percent: 10 - extra_effort,
            table: setup.table,
            bucket: Vec::new(),
        }
    }

    fn inserted(&mut self, key: &Key) {
        self.deadlines.insert(key, key.deadline);
        self.expect(key);
    }

    fn updated(&mut self, key: &Key) {
        self.deadlines[key.slot] = key.deadline;
        self.expect(key);
    }

    fn removed(&mut self, key: &Key) {
        self.deadlines.remove(key.db, key.slot);
    }

    fn run(&mut self, cycle: &mut Cycle) {
        let databases = self.sweeps.len();
        let turns = if std::mem::take(&mut self.timed_out) { databases } else { databases.min(DATABASES_PER_CYCLE) };
        let mut rounds = 0;
        for _ in 0..turns {
            let db = self.next_db;
            self.next_db = (db + 1) % databases;
            while self.round(db, cycle) {
                rounds += 1;
                if rounds % ROUNDS_PER_TIME_CHECK == 0 && cycle.out_of_time() {
                    self.timed_out = true;
                    return;
                }
            }
        }
        let in_use = (0..databases).filter(|&db| self.deadlines.count(db) > 0);
        cycle.idle_until(in_use.map(|db| self.sweeps[db].earliest).min().unwrap_or(NEVER));
    }

    fn table_resized(&mut self, db: u16, bits: u32) {
        self.deadlines.resize(db, bits);
        // Keys may have moved behind the cursor, so this pass proves nothing.
        self.sweep_of(db).earliest_this_pass = 0;
    }
}
