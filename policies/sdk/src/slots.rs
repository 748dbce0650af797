//! Per-key state in flat arrays.
//!
//! Slots are small and dense, so a policy needs no hash map: the slot is the index. An array grows
//! when a slot beyond its end is written, and reading such a slot gives the default.

use crate::Slot;
use crate::prefetch::prefetch_value;
use std::ops::{Index, IndexMut};

/// Wasm copies an array to grow it, while a live server waits. So one that enters this range gets room for all of it,
/// which costs nothing until it is touched.
const WASM_RESERVED_SLOTS: std::ops::Range<usize> = 1 << 18..1 << 22;
/// An array's length is a multiple of this many slots, so that few new slots leave the fast path.
const GROWTH_SLOTS: usize = 256;

/// A value for every slot, starting as the default. A slot's next owner finds what the last one left.
#[derive(Clone, Default)]
pub struct SlotMap<T> {
    values: Vec<T>,
    default: T,
}

impl<T: Clone> SlotMap<T> {
    /// Says that the slot's value will be read soon. The slot need not exist.
    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        if cfg!(target_family = "wasm") {
            prefetch_value(&self[slot]);
        } else {
            crate::prefetch(self.values.as_ptr().wrapping_add(slot.0 as usize));
        }
    }

    /// Takes room for `slots` values in all, without touching it.
    pub(crate) fn reserve(&mut self, slots: usize) {
        self.values.reserve_exact(slots.saturating_sub(self.values.len()));
    }

    #[cold]
    #[inline(never)]
    fn grow_to(&mut self, index: usize) -> &mut T {
        if cfg!(target_family = "wasm") && WASM_RESERVED_SLOTS.contains(&index) && index >= self.values.capacity() {
            self.reserve(WASM_RESERVED_SLOTS.end);
        }
        self.values.resize((index | (GROWTH_SLOTS - 1)) + 1, self.default.clone());
        &mut self.values[index]
    }

    /// Only a slot that has been written to is sure to have a value.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self, slot: Slot) -> Option<&mut T> {
        self.values.get_mut(slot.0 as usize)
    }
}

impl<T> Index<Slot> for SlotMap<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: Slot) -> &T {
        self.values.get(slot.0 as usize).unwrap_or(&self.default)
    }
}

impl<T: Clone> IndexMut<Slot> for SlotMap<T> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        let index = slot.0 as usize;
        if index < self.values.len() { &mut self.values[index] } else { self.grow_to(index) }
    }
}

/// A mark for every slot, at one bit each. A slot's next owner finds the mark that the last one
/// left.
#[derive(Clone, Default)]
pub struct SlotSet(SlotMap<u32>);

impl SlotSet {
    /// The index of the word that holds the slot's bit, and the mask of that bit.
    #[inline(always)]
    fn locate(Slot(slot): Slot) -> (Slot, u32) {
        (Slot(slot / u32::BITS), 1 << (slot % u32::BITS))
    }

    /// Marks the slot, whether or not it was marked.
    #[inline]
    pub fn insert(&mut self, slot: Slot) {
        let (word, bit) = Self::locate(slot);
        self.0[word] |= bit;
    }

    /// Clears the slot's mark, and returns whether it had one.
    #[inline]
    pub fn remove(&mut self, slot: Slot) -> bool {
        let (word, bit) = Self::locate(slot);
        self.0.get_mut(word).is_some_and(|word| {
            let before = std::mem::replace(word, *word & !bit);
            before & bit != 0
        })
    }

    /// Whether the slot is marked.
    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        let (word, bit) = Self::locate(slot);
        self.0[word] & bit != 0
    }
}

/// A slot or none, in four bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Link(pub u32);

impl Link {
    /// No slot. It lies beyond the end of any array, so one bounds check also tests for it.
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    pub fn to(slot: Slot) -> Self {
        Self(slot.0)
    }

    #[inline]
    pub fn get(self) -> Option<Slot> {
        (self != Self::NONE).then_some(Slot(self.0))
    }
}

impl Default for Link {
    fn default() -> Self {
        Self::NONE
    }
}
