//! A list of keys, one a line, each of which is a read.
//!
//! The list has neither times nor sizes, so times follow from a request rate and sizes from the `value-size` setting.

use super::{assumed_time, note_assumed_rate};
use crate::lines::Lines;
use crate::readers::Reader;
use crate::{Error, Request, Sink, flag};
use std::io::Read;

pub(super) struct KeyList<R> {
    lines: Lines<R>,
    requests: u64,
    rate: u64,
}

impl<R: Read> KeyList<R> {
    pub fn new(text: R, rate: u64) -> Self {
        Self { lines: Lines::new(text), requests: 0, rate }
    }
}

impl<R: Read + Send> Reader for KeyList<R> {
    fn read(&mut self, sink: &mut Sink) -> Result<bool, Error> {
        while sink.has_room() {
            let Some(line) = self.lines.next_line()? else {
                note_assumed_rate(sink, self.rate);
                return Ok(false);
            };
            let key = line.text.trim_ascii();
            // A Markdown fence is what is left of pasting the list from a chat or an issue.
            if !key.is_empty() && !key.starts_with(b"```") {
                sink.at(assumed_time(self.requests, self.rate)).map_err(Error::new)?;
                sink.push(key, Request::default().with(flag::FILLS | flag::SIZELESS));
                self.requests += 1;
            }
        }
        Ok(true)
    }
}
