//! Expiry policies: how to find the expired keys that no request asks for.
//!
//! Every lookup checks the deadline, so these never change what a client sees of an expired key.
//! They trade CPU and metadata against the memory held by expired keys not yet reclaimed.

mod heap;
mod lazy_only;
mod random_sample;
mod timer_wheel;
mod ttl_buckets;

pub use heap::DeadlineHeap;
pub use lazy_only::LazyOnly;
pub use random_sample::RandomSample;
pub use timer_wheel::TimerWheel;
pub use ttl_buckets::TtlBuckets;
