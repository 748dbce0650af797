//! Settings.

mod manifest;
mod settings;
mod spelling;
mod units;

pub use manifest::{Manifest, PolicyKind, PolicySetting, is_name};
pub use settings::*;
pub use spelling::{distance, nearest};
pub use units::{format_bytes, parse_bytes, parse_duration, parse_percent};
