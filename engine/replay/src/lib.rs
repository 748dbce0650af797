//! Replays workloads on the core in virtual time. Requests are decoded once and shared by all runs of a sweep.

mod around;
mod budget;
mod conf;
mod convert;
mod feed;
mod inspect;
mod plan;
mod prefixes;
mod run;
mod simulation;
mod sweep;
mod turn;

pub use budget::limit_memory;
pub use conf::{read_calibration, read_conf, read_info};
pub use convert::{Target, convert};
pub use feed::{Progress, each_batch};
pub use inspect::inspect;
pub use plan::{Goal, plan};
pub use sweep::{Journal, Sweep, Warmup, compare, resolve_server};

/// Bad usage, input or plugin, in words: the cause and the remedy.
#[derive(Clone, Debug)]
pub struct Error(pub String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<evictlab_workloads::Error> for Error {
    fn from(error: evictlab_workloads::Error) -> Self {
        Self(error.to_string())
    }
}
