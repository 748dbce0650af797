//! The first key of each of a chained table's buckets.
//!
//! Redis samples by walking neighbouring buckets, many of which are empty. A bitmap beside the
//! heads lets the sampler find the occupied ones with one read instead of a branch on each.

use crate::prefetch::prefetch_value;
use crate::slots::Link;

/// The buckets that [`Heads::occupied_from`] covers. A 32-bit read at any bit offset holds that
/// many.
pub(crate) const SPAN: u32 = 16;

pub(crate) struct Heads {
    /// As many as a power of two. Indexes wrap around.
    links: Vec<Link>,
    /// A bit for each bucket that holds a key.
    occupied: Vec<u8>,
}

impl Heads {
    pub fn new(buckets: usize) -> Self {
        Self { links: vec![Link::NONE; buckets], occupied: vec![0; buckets.div_ceil(8)] }
    }

    #[inline(always)]
    fn wrapped(&self, index: u32) -> usize {
        index as usize & (self.links.len() - 1)
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> Link {
        self.links[self.wrapped(index)]
    }

    /// Makes `link` the head of a bucket, and returns the head that it had.
    #[inline(always)]
    pub fn replace(&mut self, index: u32, link: Link) -> Link {
        let index = self.wrapped(index);
        let byte = &mut self.occupied[index / 8];
        let bit = index % 8;
        // Sets or clears the bit without a branch.
        *byte = (*byte & !(1 << bit)) | (u8::from(link != Link::NONE) << bit);
        std::mem::replace(&mut self.links[index], link)
    }

    #[inline(always)]
    pub fn prefetch(&self, index: u32) {
        prefetch_value(&self.links[self.wrapped(index)]);
    }

    /// Bit `1 << offset` says whether bucket `index + offset` holds a key. Those from `SPAN` up mean nothing.
    #[inline(always)]
    pub fn occupied_from(&self, index: u32) -> u32 {
        let start = self.wrapped(index);
        match self.occupied[start / 8..].first_chunk() {
            Some(bytes) => u32::from_le_bytes(*bytes) >> (start % 8),
            None => self.occupied_around_end(index),
        }
    }

    /// The slow form of `occupied_from`, for where the bitmap ends within the read.
    #[inline(never)]
    fn occupied_around_end(&self, index: u32) -> u32 {
        (0..SPAN).map(|offset| u32::from(self.get(index.wrapping_add(offset)) != Link::NONE) << offset).sum()
    }

    /// Gives up the heads, after which this must not be used.
    pub fn take_links(&mut self) -> Vec<Link> {
        std::mem::take(&mut self.links)
    }
}
