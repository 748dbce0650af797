//! A policy's own words and numbers, which the host shows beside its results.
//!
//! A wasm plugin has no imports and so cannot print. It keeps lines in a [`Log`], and hands them
//! over with its counters when the host asks for a [`Report`].

use std::fmt::{Display, Write};

/// A log this long takes no more lines. It is a quarter of the 64 kB at which the host cuts a
/// report.
const MAX_LOG_BYTES: usize = 16 * 1024;

/// Lines that a policy keeps until the host asks for its [`Report`]. Only the first 16 kB are kept.
#[derive(Default)]
pub struct Log(String);

impl Log {
    /// Appends a line, unless the log is full.
    pub fn line(&mut self, text: impl Display) {
        if self.0.len() < MAX_LOG_BYTES {
            _ = writeln!(self.0, "{text}");
        }
    }
}

/// The text that `evictlab_report` returns.
#[derive(Default)]
pub struct Report(pub(crate) String);

impl Report {
    /// Adds a named number to the run's results.
    pub fn counter(&mut self, name: &str, value: u64) {
        _ = writeln!(self.0, "counter: {value} {name}");
    }

    /// Adds every line that `log` has kept.
    pub fn log(&mut self, log: &Log) {
        for line in log.0.lines() {
            _ = writeln!(self.0, "log: {line}");
        }
    }
}
