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
        let node = &mut self.0[slot];
        (node.older, node.newer) = (list.newest, Link::NONE);
        match list.newest.get() {
            Some(newest) => self.0[newest].newer = Link::to(slot),
            None => list.oldest = Link::to(slot),
        }
        list.newest = Link::to(slot);
    }

    /// Takes `slot` out of `list`, which must hold it.
    #[inline]
    pub fn remove(&mut self, list: &mut List, slot: Slot) {
        let Node { older, newer, .. } = self.0[slot];
        match older.get() {
            Some(older) => self.0[older].newer = newer,
            None => list.oldest = newer,
        }
        match newer.get() {
            Some(newer) => self.0[newer].older = older,
            None => list.newest = older,
        }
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
