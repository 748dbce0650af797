//! A small collection as one byte string, which the store keeps as cheaply as a string: its model, then its items.

use super::chunk::Chunk;
use super::integers::Integers;
use super::{Collection, Elements, Hash, Map, Sequence, Set, Sorted};
use evictlab_core::memory::Body;
use evictlab_protocol::CollectionKind;

impl Collection {
    /// `None` unless its items are in one piece that fits in the buffer. It is not empty.
    pub fn pack<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let items = match &self.elements {
            Elements::Hash(Hash(Map::Packed(chunk))) | Elements::Set(Set::Texts(Map::Packed(chunk))) => chunk.bytes(),
            Elements::Set(Set::Integers(integers)) => integers.bytes(),
            Elements::Hash(_) | Elements::Set(_) => return None,
            Elements::List(list) => list.only_chunk()?.bytes(),
            Elements::Sorted(sorted) => sorted.only_chunk()?.bytes(),
        };
        let start = postcard::to_slice(&self.body, buffer).ok()?.len();
        let packed = buffer.get_mut(..start + items.len())?;
        packed[start..].copy_from_slice(items);
        Some(packed)
    }

    pub fn unpack(packed: &[u8]) -> Self {
        let (body, items) = postcard::take_from_bytes::<Body>(packed).expect("what `pack` wrote");
        let count = body.count() as usize;
        let chunk = || Chunk::holding(items, count);
        let elements = match body.kind() {
            CollectionKind::Hash => Elements::Hash(Hash(Map::Packed(chunk()))),
            CollectionKind::Set if body.is_intset() => Elements::Set(Set::Integers(Integers::holding(items, count))),
            CollectionKind::Set => Elements::Set(Set::Texts(Map::Packed(chunk()))),
            CollectionKind::List => Elements::List(Sequence::holding(chunk())),
            _ => Elements::Sorted(Sorted::holding(chunk())),
        };
        Self { elements, body }
    }
}
