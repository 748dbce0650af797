//! The time, as MONITOR stamps it.

use evictlab_traces::Micros;
use std::time::SystemTime;

pub(crate) fn now() -> Micros {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_micros() as Micros)
}
