//! A priority queue of slots.
//!
//! It is an implicit min-heap that also records where each slot is, so that a key can be given a
//! new priority, or be removed from the middle, in logarithmic time.

use crate::slots::Link;
use crate::{Slot, SlotMap};

/// Children of a node. Four share a cache line or two, which halves a binary heap's depth for
/// little extra comparing.
const ARITY: usize = 4;

/// Slots ordered by a priority, lowest first. Priorities can change, and any slot can leave.
#[derive(Default)]
pub struct Heap<P> {
    items: Vec<(P, Slot)>,
    /// Each slot's index in `items`, or none.
    places: SlotMap<Link>,
}

impl<P: Copy + PartialOrd> Heap<P> {
    /// Adds the slot, or moves it if it is there.
    pub fn set(&mut self, slot: Slot, priority: P) {
        let place = self.place(slot).unwrap_or_else(|| {
            self.items.push((priority, slot));
            self.items.len() - 1
        });
        self.settle(place, (priority, slot));
    }

    /// Removes the slot if it is there, and returns its priority.
    pub fn remove(&mut self, slot: Slot) -> Option<P> {
        let place = self.place(slot)?;
        let (priority, _) = self.items.swap_remove(place);
        self.places[slot] = Link::NONE;
        if let Some(&moved) = self.items.get(place) {
            self.settle(place, moved);
        }
        Some(priority)
    }

    /// The slot's priority, or `None` if it is not in the heap.
    pub fn get(&self, slot: Slot) -> Option<P> {
        self.place(slot).map(|place| self.items[place].0)
    }

    /// The lowest priority and its slot, which stays in the heap. Among equals, any may come first.
    pub fn lowest(&self) -> Option<(P, Slot)> {
        self.items.first().copied()
    }

    fn place(&self, slot: Slot) -> Option<usize> {
        self.places[slot].get().map(|place| place.0 as usize)
    }

    /// Stores `item`, starting from the hole at `place` and moving it up or down until the heap is
    /// in order.
    fn settle(&mut self, mut place: usize, item: (P, Slot)) {
        while place > 0 {
            let parent = (place - 1) / ARITY;
            if item.0 < self.items[parent].0 {
                self.put(place, self.items[parent]);
                place = parent;
            } else {
                break;
            }
        }
        loop {
            let first_child = place * ARITY + 1;
            let children = first_child..self.items.len().min(first_child + ARITY);
            let lowest_child = children.reduce(|a, b| if self.items[b].0 < self.items[a].0 { b } else { a });
            match lowest_child {
                Some(child) if self.items[child].0 < item.0 => {
                    self.put(place, self.items[child]);
                    place = child;
                }
                _ => return self.put(place, item),
            }
        }
    }

    fn put(&mut self, place: usize, item: (P, Slot)) {
        self.items[place] = item;
        self.places[item.1] = Link(place as u32);
    }
}
