//! RDB snapshots, from version 1 to Redis 8.8's 14 and Valkey's 80.

mod bytes;
mod contents;
mod header;
mod packed;
mod values;
mod writer;

pub use bytes::Bytes;
pub use contents::{Content, Contents, StoredKey};
pub use header::{Header, is_snapshot};
pub use values::{Collector, Piece, Values, kind_of, skip_module_value};
pub use writer::RdbWriter;
