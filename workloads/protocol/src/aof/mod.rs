//! The append-only file (AOF): Redis's log of the commands that changed its data.
//!
//! [`parse_manifest`] says which files make up the log, and [`Records`] reads the commands of one of them.

mod manifest;
mod records;

pub use manifest::{Part, find_manifest, parse_manifest};
pub use records::{Record, Records, Tail, holds_commands, is_named};
