//! A small stand-in for the engine, which the tests of the built-in policies share.
//!
//! It drives a policy through the same calls as the host does, keeps its own record of the keys,
//! and panics on any answer that the host would reject.

#![allow(dead_code, reason = "each test crate uses a different part")]

pub mod cache;
pub mod conformance;
pub mod expirer;

use evictlab_sdk::driver::{BuiltIn, Driver};
use evictlab_sdk::{Key, Setup, Slot, abi};

/// Redis's defaults and the policy's own, with no limit on the capacity.
pub fn default_setup(policy: BuiltIn) -> Setup {
    let mut setup = Setup {
        seed: 1,
        capacity: abi::NEVER,
        samples: 5,
        lfu_log_factor: 10,
        lfu_decay_time: 1,
        expire_effort: 1,
        ..Setup::default()
    };
    for (value, line) in setup.settings.iter_mut().zip(manifest_values(policy, "setting")) {
        let default = line.split(' ').nth(2).unwrap().trim_start_matches("0x");
        *value = f64::from_bits(u64::from_str_radix(default, 16).unwrap());
    }
    setup
}

/// The values of the manifest's lines with this name.
pub fn manifest_values(policy: BuiltIn, name: &str) -> Vec<String> {
    let prefix = format!("{name}: ");
    (policy.manifest)().lines().filter_map(|line| line.strip_prefix(&prefix)).map(String::from).collect()
}

/// Whether the manifest has the line `name: value`.
pub fn declares(policy: BuiltIn, name: &str, value: &str) -> bool {
    manifest_values(policy, name).iter().any(|declared| declared == value)
}

/// A stored key: its name, and how events describe it.
struct Entry {
    name: String,
    key: Key,
}

/// The stored keys by slot. The lowest free slot is always taken, so slots are reused at once.
#[derive(Default)]
struct Keyspace {
    slots: Vec<Option<Entry>>,
    table_bits: [u32; DATABASES],
}

const DATABASES: usize = 3;

impl Keyspace {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().flatten()
    }

    fn find(&self, name: &str) -> Option<Key> {
        self.entries().find(|entry| entry.name == name).map(|entry| entry.key)
    }

    /// Describes a key that is not stored yet. A name such as `1/a` is in database 1.
    fn new_key(&self, name: &str) -> Key {
        let slot = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        Key {
            slot: Slot(slot as u32),
            db: name.split_once('/').map_or(0, |(db, _)| db.parse().unwrap()),
            fingerprint: name.bytes().fold(1, |hash, byte| evictlab_sdk::mix(hash ^ u64::from(byte))),
            deadline: abi::NEVER,
            next_use: abi::NEVER,
            flags: abi::IN_SCOPE,
            ..Key::default()
        }
    }

    fn put(&mut self, name: &str, key: Key) {
        let index = key.slot.0 as usize;
        self.slots.resize_with(self.slots.len().max(index + 1), || None);
        self.slots[index] = Some(Entry { name: name.into(), key });
    }

    fn take(&mut self, slot: Slot) -> Entry {
        let entry = self.slots.get_mut(slot.0 as usize).and_then(Option::take);
        entry.unwrap_or_else(|| panic!("the policy named {slot:?}, which holds no key"))
    }

    /// The size that a table needs for one more key, if it is full or mostly empty.
    fn new_table_bits(&self, db: u16) -> Option<u32> {
        let keys = self.entries().filter(|entry| entry.key.db == db).count() + 1;
        let needed = keys.next_power_of_two().ilog2().max(2);
        let present = self.table_bits[usize::from(db)];
        (needed > present || needed + 2 < present).then_some(needed)
    }

    fn resize_table(&mut self, driver: &mut dyn Driver, db: u16, bits: u32) {
        self.table_bits[usize::from(db)] = bits;
        driver.events(&[Key { kind: abi::RESIZE, db, detail: bits, ..Key::default() }]).unwrap();
    }
}
