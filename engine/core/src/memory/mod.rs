//! What keys, values and tables add to `used_memory`.

mod allocator;
mod collection;
mod layout;
mod table;

pub use collection::CollectionLayout;
pub use collection::{Body, Encodings};
pub use layout::KeyLayout;
pub use layout::{Layout, MAX_VALUE_BYTES, Value};
pub(crate) use table::Table;
pub use table::{TableKind, TableRules};

/// A command's latency histogram, allocated at its first use.
pub const HISTOGRAM_BYTES: u64 = 24_688;
