//! Refills in a server's own traffic.
//!
//! A recording holds only the fills for that server's misses. A first pass, the [`Survey`], learns from them
//! which patterns of keys the application refills, and how soon. In later passes [`Refills`] marks those writes,
//! so that a run which hits can drop them, and marks the reads after which a run that misses must supply one.

mod evidence;
mod marking;
mod shadow;
mod survey;

pub use marking::{Marker, Refills};
pub use survey::{Rules, StartingKeys, Survey};

use crate::{Micros, SECOND};

/// A write later than this after a read is not that read's fill.
const MAX_WAIT: Micros = 5 * SECOND;
