//! A priority queue of slots.

use crate::slots::Link;
use crate::{Slot, SlotMap};

/// Four children share a cache line or two, which halves the depth for little extra comparing.
const ARITY: usize = 4;

/// Slots ordered by a priority, lowest first. Priorities can change, and any slot can leave.
#[derive(Default)]
pub struct Heap<P> {
    items: Vec<(P, Slot)>,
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

    pub fn get(&self, slot: Slot) -> Option<P> {
        self.place(slot).map(|place| self.items[place].0)
    }

    pub fn lowest(&self) -> Option<(P, Slot)> {
        self.items.first().copied()
    }

    fn place(&self, slot: Slot) -> Option<usize> {
        self.places[slot].get().map(|place| place.0 as usize)
    }

    fn settle(&mut self, mut place: usize, item: (P, Slot)) {
        while place > 0 && item.0 < self.items[(place - 1) / ARITY].0 {
            self.put(place, self.items[(place - 1) / ARITY]);
            place = (place - 1) / ARITY;
        }
        loop {
            let children = place * ARITY + 1..self.items.len().min(place * ARITY + 1 + ARITY);
            match children.reduce(|a, b| if self.items[b].0 < self.items[a].0 { b } else { a }) {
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
