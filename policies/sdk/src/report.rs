//! A policy's own words and numbers, which the host shows beside its results.

use std::fmt::{Display, Write};

const LOG_LIMIT: usize = 16 * 1024;

/// Lines that a policy keeps until the host asks for its [`Report`]. Only the first 16 kB are kept.
#[derive(Default)]
pub struct Log(String);

impl Log {
    pub fn line(&mut self, text: impl Display) {
        if self.0.len() < LOG_LIMIT {
            _ = writeln!(self.0, "{text}");
        }
    }
}

/// The text that `evictlab_report` returns.
#[derive(Default)]
pub struct Report(pub(crate) String);

impl Report {
    pub fn counter(&mut self, name: &str, value: u64) {
        _ = writeln!(self.0, "counter: {value} {name}");
    }

    pub fn log(&mut self, log: &Log) {
        for line in log.0.lines() {
            _ = writeln!(self.0, "log: {line}");
        }
    }
}
