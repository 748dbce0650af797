//! What is replayed but not counted.

use crate::Error;
use crate::feed::Workload;
use evictlab_config::{parse_duration, parse_percent};
use evictlab_core::Micros;
use evictlab_traces::{Batch, Unscaled, flag};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warmup {
    Time(Micros),
    /// Of the requests.
    Share(f64),
}

impl Default for Warmup {
    fn default() -> Self {
        Self::Time(0)
    }
}

impl std::str::FromStr for Warmup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_percent(text).transpose()? {
            Some(share) if share < 1.0 => Ok(Self::Share(share)),
            Some(_) => Err("a warm-up of 100% or more leaves nothing to count".into()),
            None => parse_duration(text).map(Self::Time).map_err(|problem| problem + ", or a share such as 20%"),
        }
    }
}

/// Nothing, if there is none.
impl std::fmt::Display for Warmup {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::Time(0) | Self::Share(0.0) => Ok(()),
            Self::Time(time) => write!(f, "{}s", time as f64 / 1e6),
            Self::Share(share) => write!(f, "{}%", (share * 1e10).round() / 1e8),
        }
    }
}

impl Warmup {
    pub fn cutter(self, workload: &Workload) -> Result<Cutter, Error> {
        let (time, mut requests) = (if let Self::Time(time) = self { time } else { 0 }, 0);
        if let Self::Share(share) = self {
            let summary = workload.each_batch("counting requests", false, |batch| {
                requests += batch.requests.iter().filter(|it| it.is_counted()).count() as u64
            })?;
            // One popular key in a sample would otherwise move the end of the warm-up.
            if workload.scale.picks_keys() {
                let whole_requests = (summary.unscaled.requests as f64 * share).round() as u64;
                return Ok(Cutter { whole_requests, ended: whole_requests == 0, ..Cutter::new(0, 0) });
            }
            requests = (requests as f64 * share).round() as u64;
        }
        Ok(Cutter::new(time, requests))
    }
}

/// Finds the request at which the warm-up ends.
#[derive(Clone)]
pub struct Cutter {
    time: Micros,
    /// Those still to pass.
    requests: u64,
    /// Of the trace that a sample was taken from.
    whole_requests: u64,
    start: Option<Micros>,
    ended: bool,
    /// In a scaled workload, what the warm-up stands for.
    pub unscaled: Unscaled,
}

impl Cutter {
    pub fn new(time: Micros, requests: u64) -> Self {
        Self {
            time,
            requests,
            whole_requests: 0,
            start: None,
            ended: time == 0 && requests == 0,
            unscaled: Unscaled::default(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn find(&mut self, batch: &Batch) -> Option<usize> {
        if self.ended {
            return None;
        }
        let found = batch.requests.iter().enumerate().position(|(index, request)| {
            if request.has(flag::PRELOAD) {
                return false;
            }
            let elapsed = request.time - *self.start.get_or_insert(request.time);
            let is_far_enough = batch.unscaled.get(index).is_none_or(|whole| whole.requests >= self.whole_requests);
            let is_over = self.requests == 0 && is_far_enough && elapsed >= self.time && request.is_counted();
            self.requests = self.requests.saturating_sub(request.is_counted().into());
            is_over
        });
        self.ended = found.is_some();
        self.unscaled = found.and_then(|index| batch.unscaled.get(index)).copied().unwrap_or_default();
        found
    }

    pub fn check_ended(&self) -> Result<(), &'static str> {
        if self.ended { Ok(()) } else { Err("the trace ends within the warm-up; shorten --warmup") }
    }
}
