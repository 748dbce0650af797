//! Redis's default: keep every key. Over `maxmemory`, the server answers commands that could grow
//! the data with an error reply, and goes on serving reads and deletes.

use evictlab_sdk::{About, Eviction, Key, Micros, Setup, Slot};

/// `noeviction`: never names a victim.
pub struct NoEviction;

impl Eviction for NoEviction {
    const ABOUT: About = About::new("noeviction", "Evict nothing; refuse writes when full").passive();

    fn new(_: &Setup) -> Self {
        Self
    }

    fn inserted(&mut self, _: &Key) {}

    fn removed(&mut self, _: &Key) {}

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        None
    }
}
