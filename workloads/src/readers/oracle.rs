//! libCacheSim's oracleGeneral: 24-byte records of seconds, id, size and next access. Every record is a read.

use super::Reader;
use crate::input::Stream;
use crate::{Error, Request, SECOND, Sink};
use std::io::Read;

const RECORD: usize = 24;
const CHUNK: usize = 4096 * RECORD;

#[inline]
fn fields(record: &[u8; RECORD]) -> (u32, u64, u32, i64) {
    fn at<const N: usize>(record: &[u8; RECORD], start: usize) -> [u8; N] {
        std::array::from_fn(|index| record[start + index])
    }
    let (time, id) = (u32::from_le_bytes(at(record, 0)), u64::from_le_bytes(at(record, 4)));
    (time, id, u32::from_le_bytes(at(record, 12)), i64::from_le_bytes(at(record, 16)))
}

/// The format has no header, but a next access is -1, `i64::MAX` or a modest count, and no text looks like that.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let (records, _) = head.as_chunks();
    let plausible = |record| matches!(fields(record).3, -1..0x100_0000_0000 | i64::MAX);
    !records.is_empty() && records.iter().take(1000).all(plausible) && records.iter().any(|record| fields(record).2 > 0)
}

pub(crate) struct Oracle {
    stream: Stream,
    chunk: Vec<u8>,
    records: u64,
    sizeless: u64,
}

impl Oracle {
    pub fn new(stream: Stream) -> Self {
        Self { stream, chunk: Vec::with_capacity(CHUNK), records: 0, sizeless: 0 }
    }

    fn error(&self, problem: impl Into<String>) -> Error {
        Error::at_offset(self.records * RECORD as u64, problem)
    }
}

impl Reader for Oracle {
    fn read(&mut self, sink: &mut Sink) -> Result<bool, Error> {
        self.chunk.clear();
        let count = self.stream.by_ref().take(CHUNK as u64).read_to_end(&mut self.chunk);
        let more = count.map_err(|error| self.error(error.to_string()))? == CHUNK;
        let (records, rest) = self.chunk.as_chunks();
        for record in records {
            let (seconds, id, size, _) = fields(record);
            sink.at(u64::from(seconds) * SECOND).map_err(|problem| self.error(problem))?;
            self.records += 1;
            if size == 0 {
                self.sizeless += 1;
            } else {
                sink.push_numbered(id, Request::get(size, 0));
            }
        }
        if !rest.is_empty() {
            let length = rest.len();
            return Err(self
                .error(format!("the last record has {length} of its 24 bytes; copy the file again, or cut it here")));
        }
        if !more && self.sizeless > 0 {
            sink.summary
                .notes
                .push(format!("Records of size 0 were skipped, as libCacheSim skips them: {}.", self.sizeless));
        }
        Ok(more)
    }
}
