//! One run: what requests do to the core in virtual time, alone or behind the application model. Requests are decoded
//! once and shared by all the runs of a pass.

pub mod around;
pub mod budget;
mod error;
pub mod feed;
pub mod prefixes;
pub mod run;
pub mod simulation;
mod turn;
mod warmup;

pub use error::Error;
pub use feed::{Progress, each_batch};
pub use warmup::{Cutter, Warmup};
