//! Uniform sampling. For the uneven sampling that Redis's tables give, see [`crate::Sampler`].
//!
//! A policy whose priorities change with time, such as LHD or hyperbolic caching, cannot keep its
//! keys sorted. It scores a few random ones for each victim instead.

use crate::{Rng, Slot, SlotMap};
use std::ops::{Index, IndexMut};

struct Item<T> {
    slot: Slot,
    data: T,
}

/// Slots with a `T` each, packed so that a random one costs a single read.
pub struct Bag<T> {
    items: Vec<Item<T>>,
    /// Each slot's index in `items`.
    places: SlotMap<u32>,
    rng: Rng,
}

impl<T> Bag<T> {
    /// An empty bag, whose picks follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { items: Vec::new(), places: SlotMap::default(), rng: Rng::new(seed) }
    }

    /// Adds a slot that is not in the bag.
    pub fn insert(&mut self, slot: Slot, data: T) {
        self.places[slot] = self.count();
        self.items.push(Item { slot, data });
    }

    /// Removes a slot that is in the bag.
    pub fn remove(&mut self, slot: Slot) -> T {
        let place = self.places[slot];
        let removed = self.items.swap_remove(place as usize);
        if let Some(moved) = self.items.get(place as usize) {
            self.places[moved.slot] = place;
        }
        removed.data
    }

    /// How many slots are in the bag.
    pub fn count(&self) -> u32 {
        self.items.len() as u32
    }

    /// A random slot and its `T`, which stay in the bag. `None` if it is empty.
    #[inline]
    pub fn pick(&mut self) -> Option<(Slot, &T)> {
        let place = self.rng.below(self.count());
        self.items.get(place as usize).map(|item| (item.slot, &item.data))
    }

    /// The slot with the lowest score among `samples` random ones. A slot may be drawn twice, and
    /// the first drawn wins a tie.
    #[inline]
    pub fn lowest(&mut self, samples: u32, score: impl Fn(&T) -> f64) -> Option<Slot> {
        let (mut best, mut lowest) = self.pick().map(|(slot, data)| (slot, score(data)))?;
        for _ in 1..samples {
            let (slot, data) = self.pick()?;
            let score = score(data);
            // One assignment of both, so that it can compile to conditional moves.
            (best, lowest) = if score < lowest { (slot, score) } else { (best, lowest) };
        }
        Some(best)
    }
}

impl<T> Index<Slot> for Bag<T> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        &self.items[self.places[slot] as usize].data
    }
}

impl<T> IndexMut<Slot> for Bag<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.items[self.places[slot] as usize].data
    }
}
