//! Doubly linked lists over slots. [`crate::Queue`] and [`crate::Queues`] are the ready-made forms.

use crate::slots::Link;
use crate::{Slot, SlotMap};
use std::ops::{Index, IndexMut};

/// The two ends of one list in a [`Chain`].
#[derive(Clone, Copy, Default)]
pub struct List {
    oldest: Link,
    newest: Link,
}

impl List {
    #[inline]
    pub fn oldest(&self) -> Option<Slot> {
        self.oldest.get()
    }
}

#[derive(Clone, Default)]
struct Node<T> {
    older: Link,
    newer: Link,
    data: T,
}

/// The links of any number of [`List`]s, and a `T` for each slot. A slot is in at most one list.
#[derive(Default)]
pub struct Chain<T>(SlotMap<Node<T>>);

impl<T: Clone> Chain<T> {
    /// Makes `slot`, which is in no list, the newest of `list`.
    #[inline]
    pub fn push(&mut self, list: &mut List, slot: Slot) {
        self.push_changed(list, slot, |_| {});
    }

    /// Also changes the slot's `T`, without finding it a second time.
    #[inline(always)]
    pub(crate) fn push_changed(&mut self, list: &mut List, slot: Slot, change: impl FnOnce(&mut T)) {
        let node = &mut self.0[slot];
        (node.older, node.newer) = (list.newest, Link::NONE);
        change(&mut node.data);
        match self.0.get_mut(Slot(list.newest.0)) {
            Some(newest) => newest.newer = Link::to(slot),
            None => list.oldest = Link::to(slot),
        }
        list.newest = Link::to(slot);
    }

    /// Takes `slot` out of `list`, which must hold it.
    #[inline]
    pub fn remove(&mut self, list: &mut List, slot: Slot) {
        self.remove_from(slot, |_| list);
    }

    /// For a slot whose `T` says which list holds it.
    #[inline(always)]
    pub(crate) fn remove_from<'a>(&mut self, slot: Slot, list_of: impl FnOnce(&T) -> &'a mut List) {
        let Some(&mut Node { older, newer, ref data }) = self.0.get_mut(slot) else { return };
        let list = list_of(data);
        match self.0.get_mut(Slot(older.0)) {
            Some(older) => older.newer = newer,
            None => list.oldest = newer,
        }
        match self.0.get_mut(Slot(newer.0)) {
            Some(newer) => newer.older = older,
            None => list.newest = older,
        }
    }

    /// Says that the slot will soon be moved.
    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        let Node { older, newer, .. } = self.0[slot];
        self.0.prefetch(Slot(older.0));
        self.0.prefetch(Slot(newer.0));
    }

    #[inline]
    pub fn newer(&self, slot: Slot) -> Option<Slot> {
        self.0[slot].newer.get()
    }
}

impl<T> Index<Slot> for Chain<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: Slot) -> &T {
        &self.0[slot].data
    }
}

impl<T: Clone> IndexMut<Slot> for Chain<T> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.0[slot].data
    }
}
