//! Finds policies by name, and loads wasm and dylib plugins behind one interface.

mod catalog;
pub mod conformance;
mod dylib;
mod guest;
mod policy;
mod wasm;

pub use catalog::{PATH_HINT, Selection, built_ins, select};
pub use policy::{Form, Policy, Sandbox};
