//! Queues of keys, oldest first, with removal from the middle in constant time.
//!
//! A [`Queue`] is enough for FIFO, LRU, CLOCK and SIEVE. Policies that divide the cache into parts,
//! such as 2Q, ARC and S3-FIFO, use [`Queues`], which also adds up the size of each part.

use crate::{Chain, Key, List, Slot};

/// One queue of slots, from the oldest to the newest.
#[derive(Default)]
pub struct Queue {
    chain: Chain<()>,
    list: List,
}

impl Queue {
    /// Adds a slot that is not queued, as the newest.
    #[inline]
    pub fn push(&mut self, slot: Slot) {
        self.chain.push(&mut self.list, slot);
    }

    /// Removes a queued slot.
    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        self.chain.remove(&mut self.list, slot);
    }

    /// Makes a queued slot the newest.
    #[inline]
    pub fn renew(&mut self, slot: Slot) {
        self.remove(slot);
        self.push(slot);
    }

    /// The slot at the old end, or `None` if the queue is empty.
    #[inline]
    pub fn oldest(&self) -> Option<Slot> {
        self.list.oldest()
    }

    /// Says that the slot will soon be renewed or removed.
    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        self.chain.prefetch(slot);
    }

    /// The slot after this queued one, or `None` for the newest.
    #[inline]
    pub fn newer(&self, slot: Slot) -> Option<Slot> {
        self.chain.newer(slot)
    }
}

/// What [`Queues`] keeps for each key.
#[derive(Clone, Copy, Default)]
struct Member {
    size: u32,
    queue: u8,
}

/// `N` numbered queues that know the total size of their keys. A key is in one of them at a time.
pub struct Queues<const N: usize> {
    chain: Chain<Member>,
    lists: [List; N],
    sizes: [u64; N],
}

impl<const N: usize> Default for Queues<N> {
    fn default() -> Self {
        Self { chain: Chain::default(), lists: [List::default(); N], sizes: [0; N] }
    }
}

impl<const N: usize> Queues<N> {
    /// Adds a key that is not queued, as the newest of `queue`.
    #[inline]
    pub fn push(&mut self, queue: usize, key: &Key) {
        self.link(queue, key.slot, key.size);
    }

    /// Removes a queued slot and returns the queue that held it.
    #[inline]
    pub fn remove(&mut self, slot: Slot) -> usize {
        usize::from(self.unlink(slot).queue) % N
    }

    /// Makes a queued slot the newest of `queue`.
    #[inline]
    pub fn move_to(&mut self, queue: usize, slot: Slot) {
        let size = self.unlink(slot).size;
        self.link(queue, slot, size);
    }

    /// Takes up a queued key's new size, leaving its place.
    #[inline]
    pub fn resize(&mut self, key: &Key) {
        let member = &mut self.chain[key.slot];
        let total = &mut self.sizes[usize::from(member.queue)];
        *total = *total - u64::from(member.size) + u64::from(key.size);
        member.size = key.size;
    }

    /// The slot at the old end of `queue`, or `None` if that is empty.
    #[inline]
    pub fn oldest(&self, queue: usize) -> Option<Slot> {
        self.lists[queue].oldest()
    }

    /// The oldest key of the first queue that has one.
    #[inline]
    pub fn first(&self) -> Option<Slot> {
        self.lists.iter().find_map(List::oldest)
    }

    /// The total size of the keys in `queue`, in the unit of the capacity.
    #[inline]
    pub fn size(&self, queue: usize) -> u64 {
        self.sizes[queue]
    }

    /// The number of the queue that holds a queued slot.
    #[inline]
    pub fn queue_of(&self, slot: Slot) -> usize {
        usize::from(self.chain[slot].queue)
    }

    /// A queued key's size, as of its last `push` or `resize`.
    #[inline]
    pub fn size_of(&self, slot: Slot) -> u64 {
        u64::from(self.chain[slot].size)
    }

    /// Says that the slot will soon be moved or removed.
    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        self.chain.prefetch(slot);
    }

    #[inline]
    fn link(&mut self, queue: usize, slot: Slot, size: u32) {
        self.chain.push_changed(&mut self.lists[queue], slot, |member| *member = Member { size, queue: queue as u8 });
        self.sizes[queue] += u64::from(size);
    }

    /// A queue's number is always below `N`. Taking it `% N` shows the compiler that no bounds
    /// check is needed.
    #[inline(always)]
    fn unlink(&mut self, slot: Slot) -> Member {
        let mut found = Member::default();
        self.chain.remove_from(slot, |&member| {
            found = member;
            &mut self.lists[usize::from(member.queue) % N]
        });
        self.sizes[usize::from(found.queue) % N] -= u64::from(found.size);
        found
    }
}
