//! Writes on a thread of its own, so that a disk that stalls holds up nothing. Packed requests take about ten bytes
//! each, so they can wait far longer than the commands that they came from.

use crate::backlog::{Producer, backlog};
use std::io::{self, Write};
use std::thread::JoinHandle;
use std::time::Duration;

pub(crate) struct Spool {
    frames: Producer<Vec<u8>>,
    /// Taken once it has failed.
    writer: Option<JoinHandle<io::Result<()>>>,
}

impl Spool {
    pub fn new(mut output: impl Write + Send + 'static) -> Self {
        let (frames, waiting) = backlog::<Vec<u8>>();
        let write_all = move || {
            std::iter::from_fn(|| waiting.take(Duration::MAX).ok()).try_for_each(|frame| output.write_all(&frame))
        };
        Self { frames, writer: Some(std::thread::spawn(write_all)) }
    }

    /// Waits until all has been written.
    pub fn finish(self) -> io::Result<()> {
        drop(self.frames);
        outcome_of(self.writer)
    }
}

fn outcome_of(writer: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    writer.and_then(|writer| writer.join().ok()).unwrap_or_else(|| Err(io::Error::other("its disk has stalled")))
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.frames.offer(bytes.to_vec(), bytes.len()) {
            outcome_of(self.writer.take_if(|writer| writer.is_finished()))?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
