//! The results of the application model, which puts an application, a backend database, shards and replicas around the
//! server. They show hazards that a hit ratio hides, such as stampedes, stale reads and outages. `docs/hazards.md`
//! describes the model.

use crate::Latency;
use serde::{Deserialize, Serialize};

/// What the application model adds to a run. Figures are counted unless they are said to be modelled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ApplicationFigures {
    /// Writes that went to the backend.
    pub backend_writes: u64,
    /// The most requests that waited for the backend at once.
    pub backend_queue_peak: u64,
    /// The mean time in the backend's queue, over the requests that it served.
    pub backend_queue_seconds_mean: f64,
    /// Requests that failed because the backend had no room to queue them.
    pub shed_requests: u64,
    /// How long requests waited for the backend and for locks. The server's own `latency_us` comes on top.
    pub client_wait_us: Latency,
    /// Requests that waited for a lock, or for another's refill.
    pub waiting_requests: u64,
    /// Reads that were answered with a logically expired value, under `on-miss=logical-expiry`.
    pub old_values_served: u64,
    /// Reads that a Bloom filter or a cached null kept from the backend.
    pub guarded_reads: u64,
    /// The memory of the Bloom filter, or of the cached nulls at the end.
    pub guard_bytes: u64,
    /// Reads that returned an older version than a write that completed before they began.
    pub stale_reads: u64,
    /// How long a stale read's value had been out of date, on average.
    pub staleness_seconds_mean: f64,
    /// The longest that a stale read's value had been out of date.
    pub staleness_seconds_max: f64,
    /// Answered writes that were lost: by a fault under `on-write=set`, or by leaving the cache before `write-back` had
    /// stored them in the backend.
    pub lost_writes: u64,
    /// Writes that found the cache down.
    pub failed_writes: u64,
    /// How long a fault kept the first shard down, up to the end of the trace. 0 without a fault. Modelled.
    pub outage_seconds: f64,
    /// The cache was still down at the end.
    pub outage_is_lasting: bool,
    /// A full sync of one replica of the largest shard, at the end. `None` without replicas. Modelled.
    pub full_sync: Option<FullSync>,
    /// The largest shard's `used_memory` over the mean. `None` without shards.
    pub memory_skew: Option<f64>,
    /// The busiest shard's requests over the mean. `None` without shards or requests.
    pub load_skew: Option<f64>,
    /// Each shard's own figures, in the order of their numbers. Empty without shards.
    pub shards: Vec<Shard>,
    /// Up to ten of the most requested keys, busiest first. Empty without shards.
    pub hot_keys: Vec<HotKey>,
}

/// What it takes to copy a primary's whole data set to a replica. Modelled.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FullSync {
    /// The size of the snapshot that is sent.
    pub bytes: u64,
    /// The time to make and send the snapshot, and for the replica to load it.
    pub seconds: f64,
    /// The bytes of writes that the primary must hold for the replica meanwhile.
    pub buffer_bytes: u64,
}

/// One shard's part of a cluster's run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shard {
    /// The keys that it holds at the end.
    pub keys: u64,
    /// The bytes that it uses at the end.
    pub used_memory: u64,
    /// The requests that were routed to it.
    pub requests: u64,
    /// The keys that it evicted.
    pub evicted_keys: u64,
}

/// One of a cluster's most requested keys. Adding shards cannot spread its load.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HotKey {
    /// The key's name, cut to 100 bytes. [`Results::mask_names`](crate::Results::mask_names) hides what varies in it.
    pub key: String,
    /// Its hash slot, from 0 to 16,383.
    pub slot: u16,
    /// The number of the shard that owns that hash slot, from 0.
    pub shard: u16,
    /// Reads and writes of this key.
    pub requests: u64,
}
