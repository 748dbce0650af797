//! Members and scores are values, so a native file holds neither.
//!
//! Elements' ids are hashed again with a random secret, and scores become 0 unless they look like the current time.

use crate::{Action, Edit, Micros};
use std::hash::{BuildHasher, RandomState};

/// A score that differs from the clock, in some unit, by less than this fraction is taken for a time.
const TIME_TOLERANCE: f64 = 0.002;

/// Its secret is never stored, so an element's id cannot be matched against guesses.
#[derive(Default)]
pub(super) struct Scrubber(RandomState);

/// Sliding windows and delayed queues score by time and remove by range. Those scores say little that the
/// request's own time does not, and without them such keys would seem to grow for ever.
fn is_time(score: f64, now: Micros) -> bool {
    [1e6, 1e3, 1.0, 1e-3].iter().any(|unit| (score * unit / now as f64 - 1.0).abs() < TIME_TOLERANCE)
}

impl Scrubber {
    /// `None` for a removal by score that cannot be followed without the scores.
    pub fn scrub(&self, mut edit: Edit, now: Micros) -> Option<Edit> {
        use Action::*;
        if let Put { score, .. } | PutIfNew { score, .. } | PutIfOld { score, .. } | Increase { score, .. } =
            &mut edit.action
        {
            *score = if is_time(*score, now) { *score } else { 0.0 };
        }
        match &mut edit.action {
            Put { id, .. }
            | PutIfNew { id, .. }
            | PutIfOld { id, .. }
            | Increase { id, .. }
            | Remove { id }
            | ExpireField { id, .. }
            | Push { id, .. }
            | RemoveEqual { id, .. } => *id = self.0.hash_one(*id),
            RemoveScores { min, max }
                if (*min <= f64::MIN_POSITIVE || is_time(*min, now))
                    && (*max == f64::INFINITY || is_time(*max, now)) =>
            {
                *min = if is_time(*min, now) { *min } else { f64::NEG_INFINITY };
            }
            RemoveScores { .. } => return None,
            PushPopped { .. }
            | Pop { .. }
            | KeepRanks { .. }
            | RemoveRanks { .. }
            | Bulk { .. }
            | Touch
            | Pad { .. }
            | Rotate { .. } => {}
        }
        Some(edit)
    }
}
