//! Uniform sampling. For the uneven sampling that Redis's tables give, see [`crate::Sampler`].

use crate::{Rng, Slot, SlotMap};
use std::ops::{Index, IndexMut};

/// Slots with a `T` each, packed so that a random one costs a single read.
pub struct Bag<T> {
    items: Vec<(Slot, T)>,
    places: SlotMap<u32>,
    rng: Rng,
}

impl<T> Bag<T> {
    pub fn new(seed: u64) -> Self {
        Self { items: Vec::new(), places: SlotMap::default(), rng: Rng::new(seed) }
    }

    /// Adds a slot that is not in the bag.
    pub fn insert(&mut self, slot: Slot, data: T) {
        self.places[slot] = self.count();
        self.items.push((slot, data));
    }

    /// Removes a slot that is in the bag.
    pub fn remove(&mut self, slot: Slot) -> T {
        let place = self.places[slot];
        let (_, data) = self.items.swap_remove(place as usize);
        if let Some(&(moved, _)) = self.items.get(place as usize) {
            self.places[moved] = place;
        }
        data
    }

    pub fn count(&self) -> u32 {
        self.items.len() as u32
    }

    #[inline]
    pub fn pick(&mut self) -> Option<(Slot, &T)> {
        let place = self.rng.below(self.count());
        self.items.get(place as usize).map(|(slot, data)| (*slot, data))
    }

    /// The slot with the lowest score among `samples` random ones.
    #[inline]
    pub fn lowest(&mut self, samples: u32, score: impl Fn(&T) -> f64) -> Option<Slot> {
        let (mut best, mut lowest) = self.pick().map(|(slot, data)| (slot, score(data)))?;
        for _ in 1..samples {
            let (slot, data) = self.pick()?;
            let score = score(data);
            (best, lowest) = if score < lowest { (slot, score) } else { (best, lowest) };
        }
        Some(best)
    }
}

impl<T> Index<Slot> for Bag<T> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        &self.items[self.places[slot] as usize].1
    }
}

impl<T> IndexMut<Slot> for Bag<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.items[self.places[slot] as usize].1
    }
}
