//! The append-only file.

mod manifest;
mod records;

pub use manifest::{Part, find_manifest, parse_manifest};
pub use records::{Record, Records, Tail, holds_commands, is_named};
