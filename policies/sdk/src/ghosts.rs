//! A memory of evicted keys.

use crate::slots::Link;
use crate::{Chain, Key, List, Slot};

#[derive(Clone, Default)]
struct Ghost<M> {
    fingerprint: u64,
    mark: M,
    size: u32,
    /// The next ghost in the same hash bucket, or the next unused cell.
    next: Link,
}

/// Fingerprints in the order of their eviction, each weighing what its key did, with an optional mark.
#[derive(Default)]
pub struct Ghosts<M = ()> {
    cells: Chain<Ghost<M>>,
    order: List,
    buckets: Vec<Link>,
    unused: Link,
    count: u32,
    size: u64,
}

impl Ghosts {
    /// What a server would spend on a ghost: a fingerprint, a size, links and a share of the index.
    pub const BYTES: u32 = 24;

    /// Remembers a key that is not remembered yet.
    #[inline]
    pub fn push(&mut self, key: &Key) {
        self.push_marked(key, ());
    }
}

impl<M: Copy> Ghosts<M> {
    #[inline]
    pub fn push_marked(&mut self, key: &Key, mark: M) {
        if self.count as usize * 2 >= self.buckets.len() {
            self.grow();
        }
        let cell = self.unused.get().inspect(|&cell| self.unused = self.cells[cell].next).unwrap_or(Slot(self.count));
        let bucket = self.bucket(key.fingerprint);
        let next = std::mem::replace(&mut self.buckets[bucket], Link::to(cell));
        self.cells[cell] = Ghost { fingerprint: key.fingerprint, mark, size: key.size, next };
        self.cells.push(&mut self.order, cell);
        self.count += 1;
        self.size += u64::from(key.size);
    }

    /// Forgets a key, and returns its mark if it was remembered.
    #[inline]
    pub fn remove(&mut self, fingerprint: u64) -> Option<M> {
        let bucket = self.bucket(fingerprint);
        let (mut previous, mut cell) = (None, self.buckets.get(bucket)?.get()?);
        while self.cells[cell].fingerprint != fingerprint {
            (previous, cell) = (Some(cell), self.cells[cell].next.get()?);
        }
        let Ghost { size, next, mark, .. } = self.cells[cell];
        match previous {
            Some(previous) => self.cells[previous].next = next,
            None => self.buckets[bucket] = next,
        }
        self.cells.remove(&mut self.order, cell);
        self.cells[cell].next = std::mem::replace(&mut self.unused, Link::to(cell));
        self.count -= 1;
        self.size -= u64::from(size);
        Some(mark)
    }

    /// The oldest ghost's mark.
    #[inline]
    pub fn oldest(&self) -> Option<M> {
        self.order.oldest().map(|cell| self.cells[cell].mark)
    }

    /// Forgets the oldest ghost, if there is one.
    #[inline]
    pub fn pop(&mut self) {
        if let Some(cell) = self.order.oldest() {
            self.remove(self.cells[cell].fingerprint);
        }
    }

    /// Forgets the oldest ghosts until the rest weigh at most `size`.
    #[inline]
    pub fn trim(&mut self, size: u64) {
        while self.size > size {
            self.pop();
        }
    }

    #[inline]
    pub fn count(&self) -> u32 {
        self.count
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    #[inline]
    fn bucket(&self, fingerprint: u64) -> usize {
        fingerprint as usize & self.buckets.len().wrapping_sub(1)
    }

    #[cold]
    fn grow(&mut self) {
        self.buckets = vec![Link::NONE; (self.buckets.len() * 2).max(64)];
        let mut next = self.order.oldest();
        while let Some(cell) = next {
            let bucket = self.bucket(self.cells[cell].fingerprint);
            self.cells[cell].next = std::mem::replace(&mut self.buckets[bucket], Link::to(cell));
            next = self.cells.newer(cell);
        }
    }
}
