//! Valkey's hash buckets: seven places each, with child buckets for overflow.
//!
//! The order within a bucket matters, because the first key sampled wins a tie.

use crate::Slot;
use crate::slots::Link;

/// Keys in one of Valkey's buckets, which fills a 64-byte cache line.
const PLACES: usize = 7;

/// A bucket with a child gives up its last place to point at it.
#[derive(Clone, Copy, Default)]
struct Group {
    places: [Link; PLACES],
    child: Link,
}

/// The top-level buckets, followed by the children.
pub(crate) struct Groups {
    groups: Vec<Group>,
    /// Indexes of child buckets that were emptied and can be used again.
    unused: Vec<u32>,
}

impl Groups {
    pub fn new(buckets: usize) -> Self {
        Self { groups: vec![Group::default(); buckets], unused: Vec::new() }
    }

    /// Fills the first free place.
    pub fn insert(&mut self, mut index: usize, slot: Slot) {
        loop {
            let group = &mut self.groups[index];
            let usable = if group.child == Link::NONE { PLACES } else { PLACES - 1 };
            if let Some(place) = group.places[..usable].iter_mut().find(|place| **place == Link::NONE) {
                *place = Link::to(slot);
                return;
            }
            if group.child == Link::NONE {
                let mut child = Group::default();
                child.places[0] = std::mem::take(&mut group.places[PLACES - 1]);
                let child_index = self.unused.pop().unwrap_or_else(|| {
                    self.groups.push(child);
                    self.groups.len() as u32 - 1
                });
                self.groups[child_index as usize] = child;
                self.groups[index].child = Link(child_index);
            }
            index = self.groups[index].child.0 as usize;
        }
    }

    /// Leaves a hole, which a bucket with a child fills with the last child's first key.
    pub fn remove(&mut self, mut index: usize, slot: Slot) {
        // Walk to the last child, emptying the key's place on the way.
        let mut parent = None;
        let mut hole = None;
        loop {
            let group = &mut self.groups[index];
            if let Some(place) = group.places.iter().position(|place| *place == Link::to(slot)) {
                group.places[place] = Link::NONE;
                hole = Some((index, place));
            }
            let Some(child) = group.child.get() else { break };
            parent = Some(index);
            index = child.0 as usize;
        }
        let Some(parent) = parent else { return };
        if let Some((holder, place)) = hole.filter(|(holder, _)| *holder != index) {
            self.groups[holder].places[place] = self.take_first(index);
        }
        // A child's last key fits in the place that pointed at the child.
        let keys_left = self.groups[index].places.iter().filter(|place| **place != Link::NONE).count();
        if keys_left <= 1 {
            self.groups[parent].places[PLACES - 1] = self.take_first(index);
            self.groups[parent].child = Link::NONE;
            self.unused.push(index as u32);
        }
    }

    /// Visits the keys of a bucket and then of its children, in the order of their places.
    #[inline]
    pub fn each(&self, mut index: usize, mut visit: impl FnMut(Slot)) {
        loop {
            let group = &self.groups[index];
            group.places.iter().filter_map(|place| place.get()).for_each(&mut visit);
            match group.child.get() {
                Some(child) => index = child.0 as usize,
                None => return,
            }
        }
    }

    /// Removes and returns a bucket's first key, if it has one.
    fn take_first(&mut self, index: usize) -> Link {
        self.groups[index].places.iter_mut().find(|place| **place != Link::NONE).map_or(Link::NONE, std::mem::take)
    }
}
