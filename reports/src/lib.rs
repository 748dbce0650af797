//! Results, and the forms that they are shown in. Nothing here knows how they were made.

mod csv_form;
mod inspection;
mod results;
mod table;
pub mod text;
mod verification;

pub use csv_form::to_csv;
pub use inspection::{Inspection, PatternRow, Spread};
pub use results::*;
pub use table::to_table;
