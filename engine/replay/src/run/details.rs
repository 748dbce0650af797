//! What only reports show: a run over time, and by the pattern of its keys' names.
//!
//! Splitting by pattern costs a step for each request, so it has a replay loop of its own that other runs do not enter.

use super::result::{seconds, share};
use super::{Point, Run, Tally};
use crate::prefixes::Prefixes;
use evictlab_results::{Moment, PrefixRow};
use evictlab_traces::Batch;
use std::cmp::Reverse;
use std::ops::Range;

/// This many patterns by reads are listed, and as many more by memory.
const LISTED_PATTERNS: usize = 6;

impl Run {
    #[inline(never)]
    pub(super) fn serve_by_pattern(&mut self, batch: &Batch, range: Range<usize>) {
        for index in range {
            let (request, hits) = (&batch.requests[index], self.tally.counts.hits);
            self.look_ahead(&batch.requests, index);
            self.execute(request, batch);
            if request.is_read() {
                self.tally.count_by_pattern(batch.patterns[index], self.tally.counts.hits > hits);
            }
        }
    }
}

impl Tally {
    /// `stored` has each held key's id and bytes. Empty if all keys have one pattern.
    pub fn prefix_rows(&self, prefixes: &Prefixes, stored: impl Iterator<Item = (u32, u64)>) -> Vec<PrefixRow> {
        let row = |(index, name): (usize, &String)| {
            let [hits, misses] = self.by_pattern.get(index).copied().unwrap_or_default();
            PrefixRow { pattern: name.clone(), hits, misses, ..PrefixRow::default() }
        };
        let mut rows: Vec<_> = prefixes.names().iter().enumerate().map(row).collect();
        for (key, bytes) in stored {
            if let Some(row) = rows.get_mut(prefixes.of(key)) {
                (row.keys, row.memory) = (row.keys + 1, row.memory + bytes);
            }
        }
        rows.sort_by_key(|row| Reverse(row.hits + row.misses));
        rows.get_mut(LISTED_PATTERNS..).unwrap_or_default().sort_by_key(|row| Reverse(row.memory));
        let others = rows.split_off(rows.len().min(2 * LISTED_PATTERNS));
        rows.extend(PrefixRow::others(others));
        if rows.len() > 1 { rows } else { Vec::new() }
    }

    /// The hit ratio, memory and rates in each step of a finished run, from the differences between its running totals.
    pub fn timeline(&self) -> Vec<Moment> {
        let (start, end) = (self.start, self.end);
        let mut points = vec![Point { time: start, ..Point::default() }];
        for &point in self.timeline.iter().chain([&end]).filter(|point| point.time > start) {
            // A coarse clock gives several points one time, and a short last step would only show noise.
            let usual_step = (end.time - start) / (4 * self.timeline.len() as u64 + 4);
            points.pop_if(|last| {
                last.time > start && point.time - last.time <= usual_step * u64::from(point.time == end.time)
            });
            points.push(point);
        }
        let moment = |[from, to]: &[Point; 2]| {
            let rate = |count: fn(&Point) -> u64| (count(to) - count(from)) as f64 / seconds(to.time - from.time);
            Moment {
                seconds: seconds(to.time - start),
                hit_ratio: share(to.hits - from.hits, to.misses - from.misses),
                used_memory: to.used_memory,
                backend_reads_per_second: rate(|point| point.backend_reads),
                stale_reads_per_second: rate(|point| point.stale_reads),
                failed_requests_per_second: rate(|point| point.failed_requests),
            }
        };
        points.array_windows().map(moment).collect()
    }
}
