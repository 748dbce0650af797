//! `plan`: the least memory, and the settings, that reach a hit ratio.

mod conf;
mod contenders;
mod finalists;
mod finding;
mod goal;
mod narrowing;
mod nodes;
mod planning;
mod ram;
mod search;

pub use goal::Goal;
pub(crate) use nodes::plan;
