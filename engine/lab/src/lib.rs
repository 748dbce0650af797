//! Many runs: sweeps, plans, inspection and the conformance suite for policies.

mod conf;
pub mod conformance;
mod convert;
mod inspect;
mod plan;
mod sweep;

pub use conf::{read_calibration, read_conf, read_info};
pub use convert::{Target, convert};
pub use inspect::inspect;
pub use plan::{Goal, plan};
pub use sweep::{Journal, Sweep, compare, resolve_server};
