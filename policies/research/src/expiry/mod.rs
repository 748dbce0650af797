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
