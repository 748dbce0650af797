//! A mirror of the server's hash tables, so that a policy samples the keys that Redis would.
//!
//! Redis's samples are not uniform: neighbours come together, and keys behind a sparse stretch come more
//! often. That moves hit ratios by more than the difference between some policies.

use crate::buckets::Groups;
use crate::slots::Link;
use crate::{Key, Rng, Setup, Slot, SlotMap, abi, mix};
use std::ops::{Index, IndexMut};

/// In `Node::next`: the key is out of scope, or gone.
const UNLINKED: Link = Link(u32::MAX - 1);
/// Valkey's random key is one of at least this many, from buckets that are each drawn afresh.
const GROUPED_RANDOM_SAMPLE: u32 = 7;

#[derive(Clone)]
struct Node<T> {
    hash: u64,
    next: Link,
    data: T,
}

impl<T: Default> Default for Node<T> {
    fn default() -> Self {
        Self { hash: 0, next: UNLINKED, data: T::default() }
    }
}

enum Buckets {
    Chained(Vec<Link>),
    Grouped(Groups),
}

struct Table {
    buckets: Buckets,
    mask: u32,
    count: u32,
}

impl Table {
    fn new(grouped: bool, bits: u32) -> Self {
        let size = 1usize << bits;
        let buckets =
            if grouped { Buckets::Grouped(Groups::new(size)) } else { Buckets::Chained(vec![Link::NONE; size]) };
        Self { buckets, mask: size as u32 - 1, count: 0 }
    }

    #[inline]
    fn link<T: Clone>(&mut self, nodes: &mut SlotMap<Node<T>>, slot: Slot) {
        let node = &mut nodes[slot];
        let index = (node.hash as u32 & self.mask) as usize;
        self.count += 1;
        node.next = match &mut self.buckets {
            Buckets::Chained(heads) => std::mem::replace(&mut heads[index], Link::to(slot)),
            Buckets::Grouped(groups) => {
                groups.insert(index, slot);
                Link::NONE
            }
        };
    }

    #[inline]
    fn unlink<T: Clone>(&mut self, nodes: &mut SlotMap<Node<T>>, slot: Slot) {
        let next = std::mem::replace(&mut nodes[slot].next, UNLINKED);
        let index = (nodes[slot].hash as u32 & self.mask) as usize;
        self.count -= 1;
        match &mut self.buckets {
            Buckets::Grouped(groups) => groups.remove(index, slot),
            Buckets::Chained(heads) if heads[index] == Link::to(slot) => heads[index] = next,
            Buckets::Chained(heads) => {
                let mut previous = Slot(heads[index].0);
                while nodes[previous].next != Link::to(slot) {
                    previous = Slot(nodes[previous].next.0);
                }
                nodes[previous].next = next;
            }
        }
    }

    #[inline]
    fn each<T>(&self, nodes: &SlotMap<Node<T>>, index: u32, mut visit: impl FnMut(Slot)) {
        let index = (index & self.mask) as usize;
        match &self.buckets {
            Buckets::Grouped(groups) => groups.each(index, visit),
            Buckets::Chained(heads) => {
                let mut link = heads[index];
                while let Some(slot) = link.get() {
                    visit(slot);
                    link = nodes[slot].next;
                }
            }
        }
    }

    /// SCAN's order: add one to the reversed bits, so that the cursor survives a resize.
    #[inline]
    fn scan_next(&self, cursor: u32) -> u32 {
        (cursor | !self.mask).reverse_bits().wrapping_add(1).reverse_bits()
    }
}

/// A `T` for each stored key, and the keys in scope arranged as the server's tables arrange them.
///
/// Pass on `inserted`, `updated`, `removed` and `table_resized`, and declare `handles_scope`.
pub struct Sampler<T> {
    nodes: SlotMap<Node<T>>,
    tables: Vec<Table>,
    style: u32,
    /// A real server seeds its hash at each start.
    salt: u64,
    rng: Rng,
}

impl<T: Clone + Default> Sampler<T> {
    pub fn new(setup: &Setup) -> Self {
        let mut rng = Rng::new(setup.seed);
        Self { nodes: SlotMap::default(), tables: Vec::new(), style: setup.table, salt: rng.bits(), rng }
    }

    #[inline]
    pub fn insert(&mut self, key: &Key, data: T) {
        self.nodes[key.slot] = Node { hash: mix(key.fingerprint ^ self.salt), next: UNLINKED, data };
        self.update(key);
    }

    /// Follows a key into or out of scope. Its `T` stays.
    #[inline]
    pub fn update(&mut self, key: &Key) {
        if !key.in_scope() {
            self.remove(key.db, key.slot);
        } else if self.nodes[key.slot].next == UNLINKED {
            self.reach(key.db);
            self.tables[usize::from(key.db)].link(&mut self.nodes, key.slot);
        }
    }

    #[inline]
    pub fn remove(&mut self, db: u16, slot: Slot) {
        if self.nodes[slot].next != UNLINKED {
            self.tables[usize::from(db)].unlink(&mut self.nodes, slot);
        }
    }

    /// Rehashes in the server's order, which reverses chains.
    pub fn resize(&mut self, db: u16, bits: u32) {
        self.reach(db);
        let table = &mut self.tables[usize::from(db)];
        let old = std::mem::replace(table, Table::new(self.style == abi::TABLE_GROUPED, bits));
        let mut slots = Vec::new();
        for index in 0..=old.mask {
            old.each(&self.nodes, index, |slot| slots.push(slot));
            slots.drain(..).for_each(|slot| table.link(&mut self.nodes, slot));
        }
    }

    /// One more than the highest database seen.
    #[inline]
    pub fn databases(&self) -> usize {
        self.tables.len()
    }

    /// The keys in scope in a database below [`Self::databases`].
    #[inline]
    pub fn count(&self, db: usize) -> u32 {
        self.tables[db].count
    }

    pub fn buckets(&self, db: usize) -> u64 {
        u64::from(self.tables[db].mask) + 1
    }

    /// Replaces `found` with up to `count` keys, chosen as the server's eviction chooses them.
    #[inline]
    pub fn sample(&mut self, db: usize, count: u32, found: &mut Vec<Slot>) {
        let Self { nodes, tables, rng, .. } = self;
        let (table, mut seen) = (&tables[db], 0);
        let count = count.min(table.count);
        let (mut index, mut empty_run) = (rng.bits() as u32, 0);
        let grouped = self.style == abi::TABLE_GROUPED;
        found.clear();
        for _ in 0..if grouped { u32::MAX } else { 10 * count } {
            if seen >= count {
                return;
            }
            let before = seen;
            table.each(nodes, index, |slot| {
                seen += 1;
                if seen <= count {
                    found.push(slot);
                } else if let Some(place) = found.get_mut(rng.below(seen) as usize) {
                    *place = slot;
                }
            });
            empty_run = if seen == before { empty_run + 1 } else { 0 };
            if grouped {
                index = table.scan_next(index);
            } else if empty_run >= 5 && empty_run > count {
                (index, empty_run) = (rng.bits() as u32, 0);
            } else {
                index = index.wrapping_add(1);
            }
        }
    }

    /// The key that the server's random policies would take. On Redis, lone keys come up more often.
    pub fn random(&mut self, db: usize, scratch: &mut Vec<Slot>) -> Option<Slot> {
        scratch.clear();
        let wanted = if self.style == abi::TABLE_GROUPED { GROUPED_RANDOM_SAMPLE } else { 1 };
        while (scratch.len() as u32) < wanted.min(self.count(db)) {
            self.tables[db].each(&self.nodes, self.rng.bits() as u32, |slot| scratch.push(slot));
        }
        scratch.get(self.rng.below(scratch.len() as u32) as usize).copied()
    }

    /// Appends the bucket at `cursor` to `found`, and returns the next cursor: 0 after a whole pass.
    #[inline]
    pub fn sweep(&self, db: usize, cursor: u32, found: &mut Vec<Slot>) -> u32 {
        let table = &self.tables[db];
        table.each(&self.nodes, cursor, |slot| found.push(slot));
        if self.style == abi::TABLE_CHAINED { cursor.wrapping_add(1) & table.mask } else { table.scan_next(cursor) }
    }

    /// Stands for the key's name.
    #[inline]
    pub(crate) fn name(&self, slot: Slot) -> u64 {
        self.nodes[slot].hash
    }

    /// The key in scope with this name, which was last seen in `slot`.
    #[inline]
    pub(crate) fn find(&self, db: usize, name: u64, slot: Slot) -> Option<Slot> {
        if self.nodes[slot].hash == name && self.nodes[slot].next != UNLINKED {
            return Some(slot);
        }
        let mut found = None;
        self.tables[db].each(&self.nodes, name as u32, |slot| {
            if self.nodes[slot].hash == name {
                found = Some(slot);
            }
        });
        found
    }

    #[inline]
    fn reach(&mut self, db: u16) {
        while self.tables.len() <= usize::from(db) {
            self.tables.push(Table::new(self.style == abi::TABLE_GROUPED, 0));
        }
    }
}

impl<T> Index<Slot> for Sampler<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: Slot) -> &T {
        &self.nodes[slot].data
    }
}

impl<T: Clone> IndexMut<Slot> for Sampler<T> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.nodes[slot].data
    }
}
