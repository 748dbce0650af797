//! What a run counts besides the server's own statistics.

use evictlab_core::{Micros, SECOND};

/// The timeline keeps between this many points and half as many.
const MAX_POINTS: usize = 128;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Point {
    pub time: Micros,
    pub backend_reads: u64,
    pub hits: u64,
    pub misses: u64,
    pub used_memory: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub start: Micros,
    pub requests: u64,
    pub hits: u64,
    /// Evicted, expired, deleted, never stored, refused.
    pub misses: [u64; 5],
    /// Hits and misses by the number of the key's pattern.
    pub by_pattern: Vec<[u64; 2]>,
    pub hit_bytes: u64,
    pub miss_bytes: u64,
    pub backend_reads: u64,
    earlier_backend_peak: u64,
    backend_second_end: Micros,
    backend_reads_before_second: u64,
    pub refills_kept: u64,
    pub refills_dropped: u64,
    pub refills_supplied: u64,
    pub unrefilled_misses: u64,
    pub sizeless: u64,
    /// Running totals at even steps through the requests.
    pub timeline: Vec<Point>,
    step_doublings: u32,
    steps_since_point: u64,
}

impl Tally {
    pub fn starting_at(start: Micros) -> Self {
        Self { start, ..Self::default() }
    }

    #[inline]
    pub fn backend_read(&mut self, now: Micros) {
        if now >= self.backend_second_end {
            self.start_backend_second(now);
        }
        self.backend_reads += 1;
    }

    #[inline(never)]
    fn start_backend_second(&mut self, now: Micros) {
        self.earlier_backend_peak = self.backend_reads_peak();
        self.backend_second_end = now - now % SECOND + SECOND;
        self.backend_reads_before_second = self.backend_reads;
    }

    pub fn backend_reads_peak(&self) -> u64 {
        self.earlier_backend_peak.max(self.backend_reads - self.backend_reads_before_second)
    }

    pub fn point(&self, time: Micros, used_memory: u64) -> Point {
        Point {
            time,
            backend_reads: self.backend_reads,
            hits: self.hits,
            misses: self.misses.iter().sum(),
            used_memory,
        }
    }

    /// How many requests are left before the timeline's next point.
    pub fn room_in_step(&self) -> usize {
        ((16 << self.step_doublings) - self.steps_since_point) as usize
    }

    pub fn advance_timeline(&mut self, requests: usize, time: Micros, used_memory: u64) {
        self.steps_since_point += requests as u64;
        if self.room_in_step() > 0 {
            return;
        }
        self.steps_since_point = 0;
        self.timeline.push(self.point(time, used_memory));
        if self.timeline.len() == MAX_POINTS {
            self.timeline = self.timeline.iter().copied().skip(1).step_by(2).collect();
            self.step_doublings += 1;
        }
    }
}
