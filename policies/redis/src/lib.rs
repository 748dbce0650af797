//! Redis's policies as Redis and Valkey run them, approximations included.

mod expire_cycle;
mod lfu;
mod lru;
mod noeviction;
mod random;
mod ttl;

pub use expire_cycle::ExpireCycle;
pub use lfu::Lfu;
pub use lru::{Lrm, Lru};
pub use noeviction::NoEviction;
pub use random::Random;
pub use ttl::Ttl;

use evictlab_sdk::driver::BuiltIn;

// A static, so that each event loop is compiled here, with its policy.
pub static POLICIES: &[BuiltIn] = &[
    BuiltIn::eviction::<NoEviction>(),
    BuiltIn::eviction::<Lru>(),
    BuiltIn::eviction::<Lfu>(),
    BuiltIn::eviction::<Random>(),
    BuiltIn::eviction::<Lrm>(),
    BuiltIn::eviction::<Ttl>(),
    BuiltIn::expiry::<ExpireCycle>(),
];
