use evictlab_sdk::{About, Cycle, Expiry, Key, Setup};

pub struct LazyOnly;

impl Expiry for LazyOnly {
    const ABOUT: About = About::new("lazy-only", "Leave dead keys until a request or an eviction finds them").passive();

    fn new(_: &Setup) -> Self {
        Self
    }

    fn inserted(&mut self, _: &Key) {}

    fn removed(&mut self, _: &Key) {}

    fn run(&mut self, _: &mut Cycle) {}
}
