//! What every run replays before any goes on.

use crate::feed::{Feed, SMALL_BATCH};
use crate::{Cutter, Error};
use evictlab_traces::{Batch, Columns};

/// Runs that share a core each need a long turn, to repay loading their state into the processor's cache.
const LONG_TURN: usize = 1 << 20;

/// A run on the short path takes the columns, and any run then takes the requests that it has not had.
#[derive(Default)]
pub struct Turn {
    pub columns: Columns,
    pub batch: Batch,
    pub batch_is_in_columns: bool,
    /// Where counting starts afresh.
    pub warmup_end_in_columns: Option<usize>,
    pub warmup_end_in_batch: Option<usize>,
}

pub struct Turns<'a> {
    pub feed: Feed<'a>,
    cutter: &'a mut Cutter,
    length: usize,
    /// Both end with the first batch that is not all plain reads.
    fills_columns: bool,
    columns_suffice: bool,
}

impl<'a> Turns<'a> {
    pub fn new(feed: Feed<'a>, cutter: &'a mut Cutter, runs: usize, on_short_path: usize) -> Self {
        let length = match runs {
            1 => SMALL_BATCH,
            // Requests and columns are both kept.
            _ if (1..runs).contains(&on_short_path) => LONG_TURN / 2,
            _ => LONG_TURN,
        };
        Self { feed, cutter, length, fills_columns: on_short_path > 0, columns_suffice: on_short_path == runs }
    }

    /// Returns false at the end.
    pub fn next(&mut self, turn: &mut Turn) -> Result<bool, Error> {
        (turn.columns.len, turn.warmup_end_in_columns, turn.batch_is_in_columns) = (0, None, true);
        while turn.columns.len < self.length {
            if self.columns_suffice && self.cutter.has_ended() && self.feed.next_columns(&mut turn.columns)? {
                continue;
            }
            // Requests that are not kept are read in small batches, which never leave the processor's cache.
            if !self.feed.next(&mut turn.batch, if self.columns_suffice { SMALL_BATCH } else { self.length })? {
                return Ok(turn.columns.len > 0);
            }
            turn.warmup_end_in_batch = self.cutter.find(&turn.batch);
            self.fills_columns &= turn.batch.only_plain_reads;
            self.columns_suffice &= self.fills_columns;
            turn.batch_is_in_columns = self.fills_columns;
            if self.fills_columns {
                let warmup_end = turn.warmup_end_in_batch.map(|index| turn.columns.len + index);
                turn.warmup_end_in_columns = turn.warmup_end_in_columns.or(warmup_end);
                turn.columns.append(&turn.batch);
            }
            if !self.columns_suffice {
                break;
            }
        }
        Ok(true)
    }
}
