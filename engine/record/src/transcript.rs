//! Turns what arrives into requests, and writes them.

use crate::session::Arrival;
use crate::{Address, Error};
use evictlab_workloads::commands::Commands;
use evictlab_workloads::readers::monitor::split_stamp;
use evictlab_workloads::resp::Words;
use evictlab_workloads::writers::NativeWriter;
use evictlab_workloads::{Facts, Micros, Observed, Sink, flag};
use std::io::{self, Write};
use std::time::Instant;

const FRAME_REQUESTS: usize = 64 << 10;

fn unwritable(error: io::Error) -> Error {
    Error::Failed(format!("the recording cannot be written: {error}; what was written before is readable"))
}

pub(crate) struct Transcript<W> {
    writer: NativeWriter<W>,
    sink: Sink,
    translator: Commands,
    words: Words,
    /// When the requests began, until the first one ties that moment to the server's clock.
    began: Option<Instant>,
    pub commands: u64,
    reads: u64,
    /// Hits and misses that replies showed.
    seen: Observed,
}

impl<W: Write> Transcript<W> {
    pub fn new(output: W, facts: &Facts, anonymize: bool, now: Micros) -> Result<Self, Error> {
        let (writer, mut sink) = (NativeWriter::new(output, facts, anonymize).map_err(unwritable)?, Sink::with_names());
        sink.at(now).map_err(Error::Failed)?;
        sink.common_flags = flag::PRELOAD;
        Ok(Self {
            writer,
            sink,
            translator: Commands::default(),
            words: Words::default(),
            began: None,
            commands: 0,
            reads: 0,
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

    /// Returns the address of a server that was lost.
    pub fn take(&mut self, arrival: Arrival) -> Option<Address> {
        match arrival {
            Arrival::Lost(address) => return Some(address),
            Arrival::Lines(lines) => {
                let mut words = std::mem::take(&mut self.words);
                for line in evictlab_workloads::readers::monitor::lines_of(&lines) {
                    match split_stamp(line).filter(|(_, arguments)| words.split(arguments).is_some()) {
                        Some((stamp, _)) => self.translate(stamp.time, stamp.db, &words),
                        None => {
                            *self.sink.summary.ignored.entry("lines that are not commands".into()).or_default() += 1
                        }
                    }
                }
                self.words = words;
            }
            Arrival::Exchange(exchange) => {
                let first = self.sink.batch.requests.len();
                self.translate(exchange.time, exchange.db, &exchange.words);
                exchange.mark(&mut self.sink.batch.requests[first..]);
                if exchange.is_script() {
                    *self
                        .sink
                        .summary
                        .ignored
                        .entry("scripts, whose commands a proxy cannot see".into())
                        .or_default() += 1;
                }
            }
        }
        None
    }

    fn translate(&mut self, time: Micros, db: u16, words: &Words) {
        if let Some(began) = self.began.take() {
            self.writer.continue_from(time.saturating_sub(began.elapsed().as_micros() as Micros));
        }
        // The clocks of a cluster's primaries differ, so a time that is far off keeps the latest one seen.
        _ = self.sink.at(time);
        self.translator.translate(db, words, &mut self.sink);
        self.commands += 1;
    }

    /// Keeps the last counts that could be had. They go back only if the server restarted or was reset.
    pub fn observe(&mut self, baseline: Option<Observed>, now: Option<Observed>) {
        let period = baseline.zip(now).filter(|(before, now)| now.hits >= before.hits && now.misses >= before.misses);
        self.sink.summary.observed =
            period.map(|(before, now)| now.combine(before, u64::saturating_sub)).or(self.sink.summary.observed);
    }

    pub fn is_full(&self) -> bool {
        self.sink.batch.requests.len() >= FRAME_REQUESTS
    }

    pub fn flush(&mut self, complete: bool) -> Result<(), Error> {
        for request in &self.sink.batch.requests {
            self.reads += u64::from(request.is_read());
            self.seen.hits += u64::from(request.has(flag::SAW_HIT));
            self.seen.misses += u64::from(request.has(flag::SAW_MISS));
        }
        if complete || !self.sink.batch.requests.is_empty() {
            self.writer
                .write(&self.sink.batch)
                .and_then(|()| self.writer.write_summary(&self.sink.summary, complete))
                .map_err(unwritable)?;
        }
        self.sink.batch.clear();
        Ok(())
    }

    pub fn finish(mut self, was_proxy: bool) -> Result<(Option<Observed>, Vec<String>), Error> {
        self.flush(false)?;
        let counted = self.sink.summary.observed.map(|observed| observed.hits + observed.misses);
        if let Some(counted) = counted.filter(|&counted| counted > self.reads + self.reads / 20 + 100) {
            let cause = if was_proxy {
                "other clients went past the proxy"
            } else {
                "the rest were commands that evictlab does not know, or came as it stopped"
            };
            self.note(format!("The server counted {counted} reads and the recording has {}: {cause}.", self.reads));
        }
        if counted.is_none() && was_proxy {
            self.sink.summary.observed = Some(self.seen);
        }
        self.flush(true)?;
        Ok((self.sink.summary.observed, self.sink.summary.notes))
    }
}
