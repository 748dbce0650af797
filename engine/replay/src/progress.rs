//! How far the work is, and the one way to stop it.
//!
//! The caller supplies a function that is told of each batch. Its answer says whether to go on, so cancelling needs no
//! other channel.

use std::ops::ControlFlow;

/// A moment in one pass over a workload.
#[derive(Clone, Copy, Debug)]
pub struct Status<'a> {
    /// What the pass is for, such as `replaying`.
    pub stage: &'a str,
    /// The share of the pass that is done, if the input's length is known.
    pub done: Option<f64>,
    /// Read so far in this pass.
    pub requests: u64,
}

/// Is called after each batch of requests, from any thread. `Break` ends the work with [`crate::Error::Cancelled`].
pub type Progress<'a> = &'a (dyn Fn(Status) -> ControlFlow<()> + Sync);

/// For work that nobody watches.
pub const UNOBSERVED: Progress<'static> = &|_| ControlFlow::Continue(());
