//! Workloads: the request type, and everything that reads, writes or generates requests.

mod batch;
mod columns;
pub mod commands;
pub mod conf;
mod edit;
mod error;
mod facts;
mod format;
pub mod generate;
pub mod info;
mod input;
mod interner;
mod lines;
mod next_use;
mod patterns;
pub mod readers;
pub mod refills;
mod request;
pub mod resp;
mod scale;
mod source;
pub mod wire;
mod words;
pub mod writers;

pub use batch::{Batch, Sink, Summary};
pub use columns::{Block, Columns};
pub use edit::{Action, Edit, Kind, Word, canonical_integer};
pub use error::Error;
pub use facts::{Facts, Observed};
pub use format::Format;

pub use next_use::NextUses;
pub use patterns::Patterns;
pub use request::{Micros, Op, Request, SECOND, flag};
pub use scale::{Scale, Unscaled};
pub use source::{Options, Source, Trace};
