//! What every run replays before any goes on.

use evictlab_core::Micros;
use evictlab_sdk::abi::{Reads, WINDOW};
use evictlab_workloads::{Batch, Request};

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Block {
    pub keys: [u32; WINDOW],
    pub reads: Reads,
}

/// Plain reads in columns. A sweep streams them from memory once for each run, which reads only what it needs.
#[derive(Default)]
pub(crate) struct Columns {
    /// Those past `len` hold older reads.
    pub blocks: Vec<Block>,
    pub len: usize,
    pub key_bound: u32,
    /// Counting starts afresh at this read.
    pub warmup_end: Option<usize>,
}

impl Columns {
    pub fn clear(&mut self) {
        (self.len, self.warmup_end) = (0, None);
    }

    pub fn time(&self, index: usize) -> Micros {
        self.blocks[index / WINDOW].reads.times[index % WINDOW]
    }

    pub fn append(&mut self, batch: &Batch, warmup_end: Option<usize>) {
        self.warmup_end = self.warmup_end.or(warmup_end.map(|index| self.len + index));
        self.key_bound = batch.key_bound;
        let needed = self.blocks.len().max((self.len + batch.requests.len()).div_ceil(WINDOW));
        self.blocks.resize(needed, Block { keys: [0; WINDOW], reads: Reads::default() });
        let mut rest = &batch.requests[..];
        while !rest.is_empty() {
            let (Block { keys, reads }, first) = (&mut self.blocks[self.len / WINDOW], self.len % WINDOW);
            let mut count = 0;
            for (index, &Request { key, time, fingerprint, size, next_use, .. }) in (first..WINDOW).zip(rest) {
                (keys[index], reads.times[index], reads.fingerprints[index]) = (key, time, fingerprint);
                (reads.sizes[index], reads.next_uses[index], count) = (size, next_use, count + 1);
            }
            (self.len, rest) = (self.len + count, &rest[count..]);
        }
    }
}

/// A run on the short path takes the columns, and any run then takes the requests that it has not had.
#[derive(Default)]
pub(crate) struct Turn {
    pub columns: Columns,
    pub batch: Batch,
    /// Counting starts afresh at this request of the batch.
    pub warmup_end: Option<usize>,
    pub batch_is_in_columns: bool,
}
