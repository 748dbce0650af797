//! Segcache's idea (Yang, Yue and Vinayak, NSDI 2021): keys of similar TTL, in the order written,
//! expire in nearly that order. So a cycle need test only the oldest key of each bucket.
//!
//! Segcache rounds TTLs down and drops whole segments, so some keys go early. Redis may not do
//! that, so here a key waits for those ahead of it: at worst the width of its bucket.

use evictlab_sdk::abi::NEVER;
use evictlab_sdk::{About, Chain, Cycle, Expiry, Key, List, Micros, SECOND, Setup};
use std::collections::BTreeMap;

/// Segcache's four ranges of 256 buckets, by the width of a bucket in seconds.
const WIDTHS: [u64; 4] = [8, 128, 2048, 32_768];
/// Buckets of each width, as in Segcache.
const BUCKETS_PER_RANGE: u64 = 256;
/// The width of the last range's buckets, in seconds.
const MAX_WIDTH: u64 = WIDTHS[WIDTHS.len() - 1];
/// Longer TTLs than this many seconds, 97 days, share the last bucket.
const MAX_TTL: u64 = MAX_WIDTH * BUCKETS_PER_RANGE - 1;
/// What a server would spend on a bucket: two 8-byte pointers.
const BUCKET_BYTES: u32 = 16;

#[derive(Clone, Default)]
struct Member {
    deadline: Micros,
    bucket: u32,
}

/// `ttl-buckets`: reclaims expired keys from the old end of each bucket.
#[derive(Default)]
pub struct TtlBuckets {
    members: Chain<Member>,
    /// By the least TTL that they hold, in seconds.
    buckets: BTreeMap<u32, List>,
}

impl Expiry for TtlBuckets {
    const ABOUT: About = About::new("ttl-buckets", "Queue keys by similar TTL, and test only the oldest of each queue")
        .paper("Yang, Yue and Vinayak, NSDI 2021")
        .fixed_bytes(WIDTHS.len() as u32 * BUCKETS_PER_RANGE as u32 * BUCKET_BYTES)
        .key_bytes(16);

    fn new(_: &Setup) -> Self {
        Self::default()
    }

    fn inserted(&mut self, key: &Key) {
        let ttl = (key.deadline.saturating_sub(key.time) / SECOND).min(MAX_TTL);
        let width = WIDTHS.into_iter().find(|width| ttl < width * BUCKETS_PER_RANGE).unwrap_or(MAX_WIDTH);
        let bucket = (ttl - ttl % width) as u32;
        self.members[key.slot] = Member { deadline: key.deadline, bucket };
        self.members.push(self.buckets.entry(bucket).or_default(), key.slot);
    }

    fn removed(&mut self, key: &Key) {
        if let Some(list) = self.buckets.get_mut(&self.members[key.slot].bucket) {
            self.members.remove(list, key.slot);
        }
    }

    fn run(&mut self, cycle: &mut Cycle) {
        let mut next_deadline = NEVER;
        for list in self.buckets.values_mut() {
            while let Some(slot) = list.oldest() {
                if !cycle.is_dead(self.members[slot].deadline) {
                    next_deadline = next_deadline.min(self.members[slot].deadline);
                    break;
                }
                if cycle.out_of_time() {
                    return;
                }
                self.members.remove(list, slot);
                cycle.expire(slot);
            }
        }
        cycle.idle_until(next_deadline);
    }
}
