//! What keys, values and tables add to `used_memory`.

mod allocator;
mod collection;
mod layout;
mod table;

pub use allocator::Allocator;
pub use collection::{Body, Encodings};
pub use layout::{Layout, MAX_VALUE_BYTES, Value};
pub(crate) use table::Table;

/// A command's latency histogram, allocated at its first use.
pub const HISTOGRAM_BYTES: u64 = 24_688;
