//! The names of the busiest keys, without keeping every name.

use super::cache::Row;
use evictlab_results::HotKey;
use evictlab_traces::Batch;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many of the busiest keys a result lists.
const LISTED: usize = 10;
/// A key is named once it has had one request in this many. A listed key has at least twice that share.
const RAREST: u64 = 20_000;
/// The bytes of a key's name that are kept.
const LONGEST_NAME: usize = 100;

#[derive(Default)]
pub(super) struct HotKeys(BTreeMap<u32, String>);

impl HotKeys {
    /// The key of request `index` has had `own` requests of `all`.
    #[inline]
    pub fn observe(&mut self, batch: &Batch, index: usize, own: u32, all: u64) {
        if own.is_power_of_two() && own > 1 && u64::from(own) * RAREST >= all && batch.has_names() {
            let name = batch.name(index);
            self.0.insert(
                batch.requests[index].key,
                String::from_utf8_lossy(&name[..name.len().min(LONGEST_NAME)]).into(),
            );
        }
    }

    pub fn list(self, rows: &[Row], all: u64) -> Vec<HotKey> {
        let hot = |(key, name): (u32, String)| {
            let Row { slot, shard, requests, .. } = rows[key as usize];
            HotKey { key: name, slot, shard, requests: requests.into() }
        };
        let mut keys: Vec<_> = self
            .0
            .into_iter()
            .filter(|(key, _)| *key != 0)
            .map(hot)
            .filter(|it| it.requests * RAREST >= 2 * all)
            .collect();
        keys.sort_by_key(|key| Reverse(key.requests));
        keys.truncate(LISTED);
        keys
    }
}
