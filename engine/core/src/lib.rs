//! A Redis server's keyspace, memory and timer. Time and sizes are arguments; nothing here does I/O.

mod config;
pub mod costs;
mod free_slots;
mod keyspace;
pub mod memory;
pub mod persistence;
pub mod policy;
mod profile;
mod server;
mod unreclaimed;

pub use config::{Config, Limit};
pub use evictlab_sdk::abi::NEVER;
pub use evictlab_sdk::{Micros, SECOND, Slot};
pub use keyspace::Name;
pub use profile::{ClusterOverhead, PROFILES, Profile};
pub use server::{Counts, History, IdealCache, Index, Loading, MemoryUse, Server};
pub use unreclaimed::UnreclaimedSummary;
