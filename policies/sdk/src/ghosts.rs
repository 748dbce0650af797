//! A memory of evicted keys.
//!
//! Ghosts are numbered as they come, and kept in a ring. Hash chains run from newer to older numbers, so
//! forgetting the oldest ghost touches no chain: a walk just stops at a number that has left the ring.

use crate::Key;
use crate::prefetch::{prefetch, prefetch_value};

const SMALLEST_RING: usize = 64;

#[derive(Clone, Copy, Default)]
struct Ghost<M> {
    fingerprint: u64,
    /// 0 once it has been removed from the middle.
    size: u32,
    older_in_chain: u32,
    mark: M,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    newest: u32,
    /// A bit for each fingerprint in the chain, which spares most misses the walk.
    filter: u32,
}

#[inline]
fn filter_bit(fingerprint: u64) -> u32 {
    1 << (fingerprint >> 59)
}

/// Fingerprints in the order of their eviction, each weighing what its key did, with an optional mark.
pub struct Ghosts<M = ()> {
    /// As long as each other, a power of two.
    ring: Vec<Ghost<M>>,
    buckets: Vec<Bucket>,
    /// The ring holds the numbers `oldest..next`. They start at 1, so that 0 ends every chain.
    oldest: u32,
    next: u32,
    count: u32,
    size: u64,
    /// The newest ghost joins its chain only when the next comes, by when its bucket has been fetched.
    unlinked: Option<u64>,
}

impl<M: Copy + Default> Default for Ghosts<M> {
    fn default() -> Self {
        Self::with_ring(SMALLEST_RING)
    }
}

impl Ghosts {
    /// What a server would spend on a ghost: a fingerprint, a size, a link and a share of the index.
    pub const BYTES: u32 = 24;

    /// Remembers a key that is not remembered yet.
    #[inline]
    pub fn push(&mut self, key: &Key) {
        self.push_marked(key, ());
    }
}

impl<M: Copy + Default> Ghosts<M> {
    #[inline(always)]
    pub fn push_marked(&mut self, key: &Key, mark: M) {
        if (self.next - self.oldest) as usize == self.ring.len() || self.next == u32::MAX {
            self.rebuild();
        }
        self.append(Ghost { fingerprint: key.fingerprint, size: key.size.max(1), older_in_chain: 0, mark });
    }

    /// Forgets a key, and returns its mark if it was remembered.
    #[inline(always)]
    pub fn remove(&mut self, fingerprint: u64) -> Option<M> {
        if self.unlinked == Some(fingerprint) {
            std::hint::cold_path();
            self.link_newest();
        }
        let mask = self.ring.len() - 1;
        let Bucket { newest: mut number, filter } = self.buckets[fingerprint as usize & mask];
        if filter & filter_bit(fingerprint) == 0 {
            return None;
        }
        while number >= self.oldest {
            let ghost = self.ring[number as usize & mask];
            if ghost.fingerprint == fingerprint && ghost.size > 0 {
                self.forget(number);
                return Some(ghost.mark);
            }
            number = ghost.older_in_chain;
        }
        None
    }

    /// Says that `remove` will soon be asked about this key.
    #[inline]
    pub fn prefetch(&self, fingerprint: u64) {
        let Bucket { newest, filter } = self.buckets[fingerprint as usize & (self.ring.len() - 1)];
        prefetch_value(self.at(newest * u32::from(filter & filter_bit(fingerprint) != 0)));
    }

    /// The oldest ghost's mark.
    #[inline]
    pub fn oldest(&self) -> Option<M> {
        (self.count > 0).then(|| self.at(self.oldest).mark)
    }

    /// Forgets the oldest ghost, if there is one.
    #[inline]
    pub fn pop(&mut self) {
        if self.count > 0 {
            self.forget(self.oldest);
        }
    }

    /// Forgets the oldest ghosts until the rest weigh at most `size`.
    #[inline]
    pub fn trim(&mut self, size: u64) {
        while self.size > size {
            self.forget(self.oldest);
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

    fn with_ring(length: usize) -> Self {
        let (ring, buckets) = (vec![Ghost::default(); length], vec![Bucket::default(); length]);
        Self { ring, buckets, oldest: 1, next: 1, count: 0, size: 0, unlinked: None }
    }

    #[inline]
    fn at(&self, number: u32) -> &Ghost<M> {
        &self.ring[number as usize & (self.ring.len() - 1)]
    }

    #[inline(always)]
    fn append(&mut self, ghost: Ghost<M>) {
        self.link_newest();
        let mask = self.ring.len() - 1;
        prefetch(self.buckets.as_ptr().wrapping_add(ghost.fingerprint as usize & mask));
        (self.ring[self.next as usize & mask], self.unlinked) = (ghost, Some(ghost.fingerprint));
        self.next += 1;
        self.count += 1;
        self.size += u64::from(ghost.size);
    }

    #[inline(always)]
    fn link_newest(&mut self) {
        let Some(fingerprint) = self.unlinked.take() else { return };
        let (mask, newest) = (self.ring.len() - 1, self.next - 1);
        let bucket = &mut self.buckets[fingerprint as usize & mask];
        self.ring[newest as usize & mask].older_in_chain = bucket.newest;
        let still_held = bucket.filter * u32::from(bucket.newest >= self.oldest);
        *bucket = Bucket { newest, filter: still_held | filter_bit(fingerprint) };
    }

    /// Leaves `oldest` at a ghost that is still remembered.
    #[inline]
    fn forget(&mut self, number: u32) {
        let mask = self.ring.len() - 1;
        self.size -= u64::from(std::mem::take(&mut self.ring[number as usize & mask].size));
        self.count -= 1;
        while self.oldest < self.next && self.at(self.oldest).size == 0 {
            self.oldest += 1;
        }
    }

    /// Drops the gaps, and leaves room for at least a third as many again.
    #[cold]
    #[inline(never)]
    fn rebuild(&mut self) {
        let length = (self.count as usize * 4 / 3).next_power_of_two().max(SMALLEST_RING);
        let old = std::mem::replace(self, Self::with_ring(length));
        (old.oldest..old.next)
            .map(|number| *old.at(number))
            .filter(|ghost| ghost.size > 0)
            .for_each(|ghost| self.append(ghost));
    }
}
