//! The engine's side of a policy: how it is started, and the channel that carries events to it.

mod channel;

pub(crate) use channel::Channel;
pub use channel::{Failure, PolicyReport};

use evictlab_config::Manifest;
use evictlab_sdk::Setup;
use evictlab_sdk::driver::{Driver, Fault};

pub type Started = Result<Box<dyn Driver>, Fault>;

/// A policy that a server is to start.
pub struct Choice<'a> {
    pub manifest: &'a Manifest,
    /// The values of the manifest's settings, in its order.
    pub settings: Vec<f64>,
    /// Only keys with a TTL may be evicted.
    pub volatile: bool,
    pub start: &'a dyn Fn(&Setup) -> Started,
}
