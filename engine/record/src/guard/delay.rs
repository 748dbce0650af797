//! How much of MONITOR's output is still on its way, judged from the timestamps of the lines that have come.
//!
//! In a tunnel, both connections share one queue, and the server's answer about its buffer waits behind the very output
//! that it is about. The lines still tell: their timestamps give the rate at which the server writes them, and how much
//! later they arrive than they did at best.

use evictlab_traces::Micros;
use std::time::{Duration, Instant};

/// A busy machine may run the reader before the watcher, so an answer counts as late only after it has had this long.
const GRACE: Duration = Duration::from_millis(10);

pub(super) struct Delay {
    started: Instant,
    /// The least that our clock has been ahead of a line's timestamp, in microseconds.
    best_offset: i64,
    unanswered: Option<Unanswered>,
}

/// The lines that have come since the server's latest answer.
struct Unanswered {
    answered_at: Instant,
    first_stamp: Micros,
    bytes: u64,
    excessive_since: Option<Instant>,
}

impl Delay {
    pub fn new(started: Instant) -> Self {
        Self { started, best_offset: i64::MAX, unanswered: None }
    }

    /// Takes `bytes` of lines, the last of which has `stamp`. Returns whether over `room` bytes stay on their way.
    pub fn outgrows(&mut self, room: u64, (stamp, bytes): (Micros, u64), answered_at: Instant, now: Instant) -> bool {
        let offset = (now - self.started).as_micros() as i64 - stamp as i64;
        self.best_offset = self.best_offset.min(offset);
        let Some(lines) = self.unanswered.as_mut().filter(|lines| lines.answered_at == answered_at) else {
            self.unanswered = Some(Unanswered { answered_at, first_stamp: stamp, bytes: 0, excessive_since: None });
            return false;
        };
        lines.bytes += bytes;
        let bytes_per_micro = lines.bytes as f64 / stamp.saturating_sub(lines.first_stamp).max(1) as f64;
        let is_excessive = bytes_per_micro * (offset - self.best_offset) as f64 > room as f64;
        lines.excessive_since = is_excessive.then(|| lines.excessive_since.unwrap_or(now));
        lines.excessive_since.is_some_and(|since| now - since >= GRACE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 10 kB arrive each millisecond. Returns the millisecond in which the room of 200 kB is outgrown.
    fn outgrown_at(micros_to_write: u64, is_answering: bool) -> Option<u64> {
        let started = Instant::now();
        let mut delay = Delay::new(started);
        (0..1000).find(|&step| {
            let now = started + Duration::from_millis(step);
            let answered_at = if is_answering { now } else { started };
            delay.outgrows(200_000, (5_000_000 + step * micros_to_write, 10_000), answered_at, now)
        })
    }

    #[test]
    fn only_lines_that_come_ever_later_without_an_answer_outgrow_the_room() {
        assert_eq!([outgrown_at(1000, false), outgrown_at(250, true)], [None, None]);
        assert_eq!(outgrown_at(250, false), Some(17));
    }
}
