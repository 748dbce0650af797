//! Output files. One that exists is replaced only by a whole one of its own kind.

mod content;
mod pending;
mod results;

pub use content::Content;
pub use pending::{Destination, Pending, remove_unfinished};
pub use results::ResultOptions;

/// In lower case.
pub fn extension(path: &std::path::Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
