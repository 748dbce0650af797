//! Doubly linked lists over slots. [`crate::Queue`] and [`crate::Queues`] are the ready-made forms.
//!
//! The links live in one array indexed by slot, and a [`List`] is only its two ends. A policy can
//! so keep thousands of lists, such as the spokes of a timing wheel, and move a key between them in
//! constant time without allocating.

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
    /// The slot that has been in the list longest, or `None` if the list is empty.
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
        node.older = list.newest;
        node.newer = Link::NONE;
        change(&mut node.data);
        // `Link::NONE` is out of bounds, so the bounds check also finds the end of the list.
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

    /// Takes `slot` out of the list that `list_of` picks from the slot's `T`.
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

    /// The slot after this one in its list, or `None` for the newest.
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
