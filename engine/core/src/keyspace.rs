//! The stored keys, in flat arrays indexed by slot.

use crate::free_slots::FreeSlots;
use crate::memory::{Layout, Value};
use crate::{Micros, NEVER, Slot};
use evictlab_sdk::prefetch;

/// A key as its driver knows it.
#[derive(Clone, Copy, Debug)]
pub struct Name {
    /// The driver's own number for the key, handed back when the key leaves.
    pub owner: u32,
    pub fingerprint: u64,
    pub len: u32,
    pub db: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Free,
    /// The eviction policy knows the key.
    Ordered,
    /// The eviction policy chose the key but may not have it, and was told that it is gone.
    SetAside,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Text,
    Integer,
    SmallInteger,
    Buffer,
    Collection,
}

const FORMS: [Form; 5] = [Form::Text, Form::Integer, Form::SmallInteger, Form::Buffer, Form::Collection];
const FORM_BITS: u8 = 3;
/// Stands for this length and any above it.
const LONG_NAME: u32 = (u8::MAX >> FORM_BITS) as u32;

/// What a hit needs, in half a cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(crate) struct Entry {
    pub fingerprint: u64,
    pub deadline: Micros,
    pub bytes: u64,
    /// What a read returns: a string's length, or a collection's bytes.
    pub len: u32,
    pub db: u16,
    pub state: State,
    /// The name's length, and below it the form.
    shape: u8,
}

impl Entry {
    #[inline(always)]
    pub fn new(name: Name, value: Value, deadline: Micros, layout: &Layout) -> Self {
        let (len, form) = match value {
            Value::Text { len } => (len, Form::Text),
            Value::Integer { len, small } => (len, if small { Form::SmallInteger } else { Form::Integer }),
            Value::Buffer { len, .. } => (len, Form::Buffer),
            Value::Collection { len, .. } => (len, Form::Collection),
        };
        let bytes = layout.key_bytes(name.len, value, deadline != NEVER);
        let shape = (name.len.min(LONG_NAME) as u8) << FORM_BITS | form as u8;
        Self { fingerprint: name.fingerprint, deadline, bytes, len, db: name.db, state: State::Ordered, shape }
    }

    /// A string in the ideal cache, without a name or a TTL.
    #[inline]
    pub fn bare(fingerprint: u64, len: u32) -> Self {
        Self {
            fingerprint,
            deadline: NEVER,
            bytes: len.into(),
            len,
            db: 0,
            state: State::Free,
            shape: Form::Text as u8,
        }
    }

    #[inline]
    pub fn has_ttl(&self) -> bool {
        self.deadline != NEVER
    }
}

pub(crate) const NO_OWNER: u32 = u32::MAX;

pub(crate) struct Keyspace {
    entries: Vec<Entry>,
    /// Apart from the entries, because every lookup reads them and a short array stays in the cache.
    owners: Vec<u32>,
    /// By slot, as far as the last name that is too long for its entry.
    long_name_lens: Vec<u32>,
    free: FreeSlots,
}

impl Default for Keyspace {
    fn default() -> Self {
        Self::holding(std::iter::empty(), FreeSlots::default())
    }
}

impl Keyspace {
    /// From each slot's owner and entry. The eviction policy knows all that have an owner.
    pub fn holding(slots: impl Iterator<Item = (u32, Entry)>, free: FreeSlots) -> Self {
        let state = |owner| if owner == NO_OWNER { State::Free } else { State::Ordered };
        let (owners, entries) = slots.map(|(owner, entry)| (owner, Entry { state: state(owner), ..entry })).unzip();
        let mut keyspace = Self { entries, owners, long_name_lens: Vec::new(), free };
        keyspace.cover_new_slots();
        keyspace
    }

    /// Takes a slot for a key, which stays `Free` until it is stored.
    #[inline(always)]
    pub fn reserve(&mut self, name: Name, entry: Entry) -> Slot {
        let slot = self.free.take();
        if self.free.bound() > self.entries.len() {
            self.cover_new_slots();
        }
        self.addresses(self.free.upcoming()()).into_iter().for_each(prefetch);
        self.entries[slot.0 as usize] = Entry { state: State::Free, ..entry };
        self.owners[slot.0 as usize] = name.owner;
        if name.len >= LONG_NAME {
            self.long_name_lens.resize(self.entries.len(), 0);
            self.long_name_lens[slot.0 as usize] = name.len;
        }
        slot
    }

    #[inline(never)]
    fn cover_new_slots(&mut self) {
        self.entries.resize(self.free.bound(), Entry::bare(0, 0));
        self.owners.resize(self.free.bound(), NO_OWNER);
    }

    #[inline]
    pub fn owner(&self, slot: Slot) -> u32 {
        self.owners[slot.0 as usize]
    }

    #[inline]
    pub fn set_owner(&mut self, slot: Slot, owner: u32) {
        self.owners[slot.0 as usize] = owner;
    }

    /// One more than the highest slot so far.
    pub fn bound(&self) -> u32 {
        self.entries.len() as u32
    }

    #[inline]
    pub fn holds(&self, slot: Slot, owner: u32) -> bool {
        self.owners.get(slot.0 as usize) == Some(&owner)
    }

    /// Where a slot's owner and entry would be. Never dereferenced, so the slot need not exist.
    #[inline]
    pub fn addresses(&self, slot: Slot) -> [*const u8; 2] {
        let index = (slot.0 as usize).min(self.owners.len());
        [self.owners.as_ptr().wrapping_add(index).cast(), self.entries.as_ptr().wrapping_add(index).cast()]
    }

    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        self.addresses(slot).into_iter().for_each(prefetch);
        if let Some(len) = self.long_name_lens.get(slot.0 as usize) {
            prefetch(std::ptr::from_ref(len));
        }
    }

    #[inline]
    pub fn release(&mut self, slot: Slot) {
        self[slot].state = State::Free;
        self.owners[slot.0 as usize] = NO_OWNER;
        self.free.give_back(slot);
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&Entry> {
        self.entries.get(slot.0 as usize)
    }

    #[inline]
    pub fn name(&self, slot: Slot) -> Name {
        let Entry { fingerprint, db, shape, .. } = self[slot];
        let len = match u32::from(shape >> FORM_BITS) {
            LONG_NAME => self.long_name_lens[slot.0 as usize],
            short => short,
        };
        Name { owner: self.owner(slot), fingerprint, len, db }
    }

    #[inline]
    pub fn value(&self, slot: Slot, layout: &Layout) -> Value {
        let entry @ &Entry { len, .. } = &self[slot];
        let body = || entry.bytes - layout.key_part(self.name(slot).len, entry.has_ttl());
        match FORMS[usize::from(entry.shape % (1 << FORM_BITS))] {
            Form::Text => Value::Text { len },
            Form::Integer => Value::Integer { len, small: false },
            Form::SmallInteger => Value::Integer { len, small: true },
            Form::Buffer => Value::Buffer { len, bytes: body() },
            Form::Collection => Value::Collection { len, bytes: body() },
        }
    }

    pub fn stored(&self) -> impl Iterator<Item = (Slot, &Entry)> {
        (0..).map(Slot).zip(&self.entries).filter(|(_, entry)| entry.state != State::Free)
    }
}

impl std::ops::Index<Slot> for Keyspace {
    type Output = Entry;

    #[inline]
    fn index(&self, slot: Slot) -> &Entry {
        &self.entries[slot.0 as usize]
    }
}

impl std::ops::IndexMut<Slot> for Keyspace {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Entry {
        &mut self.entries[slot.0 as usize]
    }
}
