//! Requests to files. Batches must have been read with names.

mod compressed;
mod native;
mod plain;
mod privacy;

pub use compressed::Compressed;
pub use native::NativeWriter;
pub use plain::{CsvWriter, OracleWriter, keep_sized_reads, needs_key_size};
