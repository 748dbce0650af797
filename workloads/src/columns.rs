//! Plain reads in columns. A sweep streams them from memory once for each run, which reads only what it needs.

use crate::{Batch, Micros, Request};
use evictlab_sdk::abi::{Reads, WINDOW};

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Block {
    pub keys: [u32; WINDOW],
    pub reads: Reads,
}

#[derive(Default)]
pub struct Columns {
    /// Those past `len` hold older reads.
    pub blocks: Vec<Block>,
    pub len: usize,
    /// One more than the highest key id so far.
    pub key_bound: u32,
    /// The trace has nothing but plain reads from here on. False is always safe.
    pub is_plain_to_the_end: bool,
}

impl Columns {
    pub fn time(&self, index: usize) -> Micros {
        self.blocks[index / WINDOW].reads.times[index % WINDOW]
    }

    /// The blocks that the next `reads` will be in.
    pub(crate) fn room_for(&mut self, reads: usize) -> &mut [Block] {
        let end = (self.len + reads).div_ceil(WINDOW);
        self.blocks.resize(self.blocks.len().max(end), Block { keys: [0; WINDOW], reads: Reads::default() });
        &mut self.blocks[self.len / WINDOW..end]
    }

    /// The batch has `only_plain_reads`.
    pub fn append(&mut self, batch: &Batch) {
        let (mut first, mut requests) = (self.len % WINDOW, batch.requests.iter());
        for Block { keys, reads } in self.room_for(batch.requests.len()) {
            let places = std::mem::take(&mut first)..WINDOW;
            for (index, &Request { key, time, fingerprint, size, next_use, .. }) in places.zip(&mut requests) {
                (keys[index], reads.times[index], reads.fingerprints[index]) = (key, time, fingerprint);
                (reads.sizes[index], reads.next_uses[index]) = (size, next_use);
            }
        }
        (self.len, self.key_bound) = (self.len + batch.requests.len(), batch.key_bound);
    }
}
