//! Turns what arrives into requests, and writes them.
//!
//! Commands come as MONITOR's lines or as the proxy's exchanges. Their requests gather in a batch, which is written
//! when it is large or old enough, so that a recorder that is killed loses little.

use crate::Error;
use crate::clock::now;
use crate::ledger::Ledger;
use crate::proxy::{Arrival, Exchange};
use crate::spool::Spool;
use evictlab_protocol::info::Observed;
use evictlab_protocol::resp::Words;
use evictlab_traces::commands::Commands;
use evictlab_traces::readers::monitor::{lines_of, split_stamp};
use evictlab_traces::writers::NativeWriter;
use evictlab_traces::{Facts, Micros, Sink, flag};
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// A batch of this many requests is written without waiting for `FLUSH_EVERY`.
const FRAME_REQUESTS: usize = 64 << 10;
/// At most this much is lost if the recorder is killed.
const FLUSH_EVERY: Duration = Duration::from_millis(500);

fn unwritable(error: io::Error) -> Error {
    Error::Failed(format!("the recording cannot be written: {error}"))
}

pub(crate) struct Transcript {
    writer: NativeWriter<Spool>,
    sink: Sink,
    translator: Commands,
    words: Words,
    /// When the requests began, until the first one ties that moment to the server's clock.
    began: Option<Instant>,
    flushed_at: Instant,
    pub commands: u64,
    pub ledger: Ledger,
    /// Hits and misses that replies showed.
    seen: Observed,
}

impl Transcript {
    pub fn new(output: impl Write + Send + 'static, facts: &Facts, anonymize: bool) -> Result<Self, Error> {
        let mut sink = Sink::with_names();
        sink.at(now()).map_err(Error::Failed)?;
        sink.common_flags = flag::PRELOAD;
        Ok(Self {
            writer: NativeWriter::new(Spool::new(output), facts, anonymize).map_err(unwritable)?,
            sink,
            translator: Commands::default(),
            words: Words::default(),
            began: None,
            flushed_at: Instant::now(),
            commands: 0,
            ledger: Ledger::default(),
            seen: Observed::default(),
        })
    }

    pub fn starting_keys(&mut self) -> &mut Sink {
        &mut self.sink
    }

    /// Call with the starting keys flushed. Their TTLs and idle times are taken to be as of now.
    pub fn begin_requests(&mut self) {
        let summary = std::mem::take(&mut self.sink.summary);
        self.sink = Sink::with_names();
        (self.sink.summary, self.began) = (summary, Some(Instant::now()));
    }

    pub fn note(&mut self, note: String) {
        self.sink.summary.notes.push(note);
    }

    fn ignore(&mut self, what: &str) {
        *self.sink.summary.ignored.entry(what.into()).or_default() += 1;
    }

    /// Whole lines of one server's MONITOR.
    pub fn take_lines(&mut self, server: usize, lines: &[u8]) {
        let mut words = std::mem::take(&mut self.words);
        for line in lines_of(lines) {
            match split_stamp(line).filter(|(_, arguments)| words.split(arguments).is_some()) {
                Some((stamp, _)) => self.translate(server, stamp.time, stamp.db, &words),
                None => self.ignore("lines that are not commands"),
            }
        }
        self.words = words;
    }

    /// A proxy has one server.
    pub fn take_arrival(&mut self, arrival: Arrival) {
        match arrival {
            Arrival::Exchange(exchange) => self.take_exchange(&exchange),
            Arrival::Counts(counts) => {
                self.ledger.mark(0);
                self.ledger.add_counts(0, counts);
            }
        }
    }

    fn take_exchange(&mut self, exchange: &Exchange) {
        let first = self.sink.batch.requests.len();
        self.translate(0, exchange.time, exchange.db, &exchange.words);
        let requests = &mut self.sink.batch.requests[first..];
        exchange.mark(requests);
        for request in requests {
            self.seen.hits += u64::from(request.has(flag::SAW_HIT));
            self.seen.misses += u64::from(request.has(flag::SAW_MISS));
        }
        if exchange.is_script() {
            self.ignore("scripts, whose commands a proxy cannot see");
        }
    }

    fn translate(&mut self, server: usize, time: Micros, db: u16, words: &Words) {
        if let Some(began) = self.began.take() {
            self.writer.continue_from(time.saturating_sub(began.elapsed().as_micros() as Micros));
        }
        // The clocks of a cluster's primaries differ, so a time that is far off keeps the latest one seen.
        _ = self.sink.at(time);
        let first = self.sink.batch.requests.len();
        self.translator.translate(db, words, &mut self.sink);
        let reads = self.sink.batch.requests[first..].iter().filter(|request| request.is_read()).count();
        self.ledger.add_reads(server, reads as u64);
        self.commands += 1;
    }

    /// Returns whether it was due.
    pub fn flush_if_due(&mut self) -> Result<bool, Error> {
        let is_due = self.sink.batch.requests.len() >= FRAME_REQUESTS || self.flushed_at.elapsed() >= FLUSH_EVERY;
        if is_due { self.flush().map(|()| true) } else { Ok(false) }
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.flushed_at = Instant::now();
        let earlier = std::mem::replace(&mut self.sink.summary.observed, self.ledger.observed());
        if !self.sink.batch.requests.is_empty() || earlier != self.sink.summary.observed {
            self.writer.write(&self.sink.batch).map_err(unwritable)?;
            self.writer.write_summary(&self.sink.summary, false).map_err(unwritable)?;
            self.sink.batch.clear();
        }
        Ok(())
    }

    /// Returns what the servers observed, and the notes.
    pub fn finish(mut self, was_proxy: bool) -> Result<(Option<Observed>, Vec<String>), Error> {
        self.flush()?;
        let reads = self.ledger.reads();
        match self.sink.summary.observed.map(|observed| observed.hits + observed.misses) {
            Some(counted) if counted > reads + reads / 20 + 100 => {
                let cause = if was_proxy {
                    "other clients went past the proxy"
                } else {
                    "the rest were commands that evictlab does not know"
                };
                self.note(format!("The server counted {counted} reads and the recording has {reads}: {cause}."));
            }
            None if was_proxy && self.ledger.is_covered_by(self.seen.hits + self.seen.misses) => {
                self.sink.summary.observed = Some(self.seen);
            }
            None if self.ledger.has_counts() && reads > 0 => self.note(
                "The server's own hit ratio is unknown: its statistics were reset, or out of reach, for too many of \
                 the recorded reads."
                    .into(),
            ),
            _ => {}
        }
        self.writer.write_summary(&self.sink.summary, true).map_err(unwritable)?;
        self.writer.into_output().finish().map_err(unwritable)?;
        Ok((self.sink.summary.observed, self.sink.summary.notes))
    }
}
