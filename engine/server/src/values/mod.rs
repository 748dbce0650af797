//! Hashes, lists, sets and sorted sets: their real elements, and beside them the core's model of their memory.

mod chunk;
mod edit;
mod map;
mod sequence;
mod sorted;

pub use edit::Edit;
pub use map::Map;
pub use sequence::Sequence;
pub use sorted::Sorted;

use evictlab_core::memory::{Body, CollectionKind, Layout, Value};
use std::ops::Deref;

pub type List = Sequence;

#[derive(Clone)]
pub struct Hash(Map);

#[derive(Clone)]
pub struct Set(Map);

impl Deref for Hash {
    type Target = Map;

    fn deref(&self) -> &Map {
        &self.0
    }
}

impl Set {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, member: &[u8]) -> bool {
        self.0.find(member).is_some()
    }

    pub fn at(&self, index: usize) -> &[u8] {
        self.0.at(index).0
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|(member, _)| member)
    }

    pub fn scan(&self, cursor: u64, count: usize) -> (u64, Vec<map::Pair<'_>>) {
        self.0.scan(cursor, count)
    }
}

#[derive(Clone)]
pub enum Elements {
    Hash(Hash),
    List(List),
    Set(Set),
    Sorted(Sorted),
}

/// One of the four types. A missing key reads as an empty one.
pub trait Type: Clone + 'static {
    const KIND: CollectionKind;

    fn empty() -> &'static Self;
    fn wrap(self) -> Elements;
    fn of(elements: &Elements) -> Option<&Self>;
    fn of_mut(elements: &mut Elements) -> Option<&mut Self>;
}

macro_rules! declare_type {
    ($name:ident, $kind:ident, $empty:expr) => {
        impl Type for $name {
            const KIND: CollectionKind = CollectionKind::$kind;

            fn empty() -> &'static Self {
                static EMPTY: $name = $empty;
                &EMPTY
            }

            fn wrap(self) -> Elements {
                Elements::$name(self)
            }

            fn of(elements: &Elements) -> Option<&Self> {
                if let Elements::$name(inner) = elements { Some(inner) } else { None }
            }

            fn of_mut(elements: &mut Elements) -> Option<&mut Self> {
                if let Elements::$name(inner) = elements { Some(inner) } else { None }
            }
        }
    };
}

declare_type!(Hash, Hash, Hash(Map::new()));
declare_type!(List, List, Sequence::new());
declare_type!(Set, Set, Set(Map::new()));
declare_type!(Sorted, SortedSet, Sorted::new());

#[derive(Clone)]
pub struct Collection {
    pub elements: Elements,
    pub body: Body,
}

impl Collection {
    pub fn new<T: Type>() -> Self {
        Self { elements: T::empty().clone().wrap(), body: Body::new(T::KIND) }
    }

    pub fn build<T: Type>(layout: &Layout, fill: impl FnOnce(&mut Edit<T>)) -> Self {
        let mut collection = Self::new::<T>();
        fill(&mut collection.edit(layout).expect("it was just made of this type"));
        collection
    }

    /// `None` if it is of another type.
    pub fn edit<'a, T: Type>(&'a mut self, layout: &'a Layout) -> Option<Edit<'a, T>> {
        Some(Edit::new(T::of_mut(&mut self.elements)?, &mut self.body, layout))
    }

    pub fn len(&self) -> u64 {
        self.body.count()
    }

    pub fn model(&self, layout: &Layout) -> Value {
        Value::Collection { len: self.body.packed_len(), bytes: self.body.bytes(layout) }
    }

    pub fn type_name(&self) -> &'static str {
        match self.elements {
            Elements::Hash(_) => "hash",
            Elements::List(_) => "list",
            Elements::Set(_) => "set",
            Elements::Sorted(_) => "zset",
        }
    }
}
