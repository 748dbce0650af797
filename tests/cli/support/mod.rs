//! What the tests share.

mod lab;
mod recorder;
mod server;

pub use lab::*;
pub use recorder::{INTERRUPT, Recorder};
pub use server::{Client, Server, server_binaries};
