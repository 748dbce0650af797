//! Shows warnings on a terminal. They come before any figure, since they say that the figures cannot be relied on.

use evictlab_results::Warning;

/// For a terminal: a line each, and then an empty one.
pub(crate) fn as_lines(warnings: &[Warning]) -> String {
    warnings.iter().map(|warning| format!("warning: {}\n\n", evictlab_results::text::inert(&warning.text))).collect()
}
