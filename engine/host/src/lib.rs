//! Finds policies by name, and loads wasm and dylib plugins behind one interface.

mod catalog;
mod dylib;
mod guest;
mod policy;
mod wasm;

pub use catalog::{Selection, built_in, built_ins, is_path, select, select_built_in, split_scope};
pub use policy::{Form, Policy, Sandbox};
