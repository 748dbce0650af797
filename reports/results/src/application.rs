//! The results of the application model: the backend, the application, shards and replicas.

use crate::Latency;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ApplicationFigures {
    pub backend_writes: u64,
    pub backend_queue_peak: u64,
    /// Of the requests that the backend served.
    pub backend_queue_seconds_mean: f64,
    pub shed_requests: u64,
    /// For the backend and for locks. The server's own `latency_us` comes on top.
    pub client_wait_us: Latency,
    /// Requests that waited for a lock, or for another's refill.
    pub waiting_requests: u64,
    pub old_values_served: u64,
    /// Reads that a filter or a cached null kept from the backend, and the memory of those at the end.
    pub guarded_reads: u64,
    pub guard_bytes: u64,
    pub stale_reads: u64,
    /// How long a stale read's value had been out of date.
    pub staleness_seconds_mean: f64,
    pub staleness_seconds_max: f64,
    pub lost_writes: u64,
    /// Writes that found the cache down.
    pub failed_writes: u64,
    pub outage_seconds: f64,
    /// The cache was still down at the end.
    pub outage_is_lasting: bool,
    /// Of one replica of the largest shard, at the end.
    pub full_sync: Option<FullSync>,
    /// The largest shard's over the mean.
    pub memory_skew: Option<f64>,
    pub load_skew: Option<f64>,
    pub shards: Vec<Shard>,
    pub hot_keys: Vec<HotKey>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FullSync {
    pub bytes: u64,
    pub seconds: f64,
    /// The writes that the primary must hold for the replica meanwhile.
    pub buffer_bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shard {
    pub keys: u64,
    pub used_memory: u64,
    pub requests: u64,
    pub evicted_keys: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HotKey {
    pub key: String,
    pub slot: u16,
    /// From 0.
    pub shard: u16,
    pub requests: u64,
}
