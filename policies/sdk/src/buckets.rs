//! Valkey's hash buckets: seven places each, with child buckets for overflow.
//!
//! The order within a bucket matters, because the first key sampled wins a tie.

use crate::Slot;
use crate::slots::Link;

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
                let cell = self.unused.pop().unwrap_or_else(|| {
                    self.groups.push(child);
                    self.groups.len() as u32 - 1
                });
                self.groups[cell as usize] = child;
                self.groups[index].child = Link(cell);
            }
            index = self.groups[index].child.0 as usize;
        }
    }

    /// Leaves a hole, which a bucket with a child fills with the last child's first key.
    pub fn remove(&mut self, mut index: usize, slot: Slot) {
        let (mut parent, mut hole) = (None, None);
        loop {
            let group = &mut self.groups[index];
            if let Some(place) = group.places.iter().position(|place| *place == Link::to(slot)) {
                group.places[place] = Link::NONE;
                hole = Some((index, place));
            }
            match group.child.get() {
                Some(child) => (parent, index) = (Some(index), child.0 as usize),
                None => break,
            }
        }
        let Some(parent) = parent else { return };
        if let Some((holder, place)) = hole.filter(|(holder, _)| *holder != index) {
            self.groups[holder].places[place] = self.take_first(index);
        }
        if self.groups[index].places.iter().filter(|place| **place != Link::NONE).count() <= 1 {
            self.groups[parent].places[PLACES - 1] = self.take_first(index);
            self.groups[parent].child = Link::NONE;
            self.unused.push(index as u32);
        }
    }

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

    fn take_first(&mut self, index: usize) -> Link {
        self.groups[index].places.iter_mut().find(|place| **place != Link::NONE).map_or(Link::NONE, std::mem::take)
    }
}
