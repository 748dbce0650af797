//! Lines of any ending, borrowed from one buffer.
//!
//! A line may end in LF, CR or CRLF, and is numbered from 1 for messages. The buffer doubles when one line fills it.

use crate::Error;
use std::io::Read;

/// The buffer's first size, in bytes.
const CHUNK: usize = 256 << 10;
/// The longest line in bytes: room for a MONITOR line with a 256 MB binary value.
const MAX_LINE: usize = 1 << 30;

pub struct Line<'a> {
    pub text: &'a [u8],
    pub number: u64,
    /// False for a last line that may have been cut.
    pub ended: bool,
}

pub struct Lines<R> {
    reader: R,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    number: u64,
    after_return: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: vec![0; CHUNK], start: 0, end: 0, number: 0, after_return: false }
    }

    /// Skips empty lines.
    pub fn next_line(&mut self) -> Result<Option<Line<'_>>, Error> {
        let mut searched = 0;
        loop {
            let Some(offset) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.start + searched..self.end]) else {
                searched = self.end - self.start;
                if self.refill()? {
                    continue;
                }
                let start = std::mem::replace(&mut self.start, self.end);
                let text = &self.buffer[start..self.end];
                return Ok((!text.is_empty()).then_some(Line { text, number: self.number + 1, ended: false }));
            };
            let stop = self.start + std::mem::take(&mut searched) + offset;
            let start = std::mem::replace(&mut self.start, stop + 1);
            let completes_crlf = self.after_return && start == stop && self.buffer[stop] == b'\n';
            self.after_return = self.buffer[stop] == b'\r';
            self.number += u64::from(!completes_crlf);
            if start < stop {
                return Ok(Some(Line { text: &self.buffer[start..stop], number: self.number, ended: true }));
            }
        }
    }

    fn refill(&mut self) -> Result<bool, Error> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == self.buffer.len() {
            if self.end >= MAX_LINE {
                return Err(Error::at_line(
                    self.number + 1,
                    "the line is over the limit of 1 GiB; check that this is text",
                ));
            }
            self.buffer.resize(self.end * 2, 0);
        }
        let read = self.reader.read(&mut self.buffer[self.end..]);
        let count = read.map_err(|error| Error::at_line(self.number + 1, error.to_string()))?;
        self.end += count;
        Ok(count > 0)
    }
}
