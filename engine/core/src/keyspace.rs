//! The stored keys, in flat arrays indexed by slot.

use crate::memory::{Layout, Value};
use crate::{Micros, NEVER, Slot};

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
    form: Form,
}

impl Entry {
    #[inline]
    pub fn new(name: Name, value: Value, deadline: Micros, layout: &Layout) -> Self {
        let (len, form) = match value {
            Value::Text { len } => (len, Form::Text),
            Value::Integer { len, small } => (len, if small { Form::SmallInteger } else { Form::Integer }),
            Value::Buffer { len, .. } => (len, Form::Buffer),
            Value::Collection { bytes } => (bytes.min(u32::MAX.into()) as u32, Form::Collection),
        };
        let bytes = layout.key_bytes(name.len, value, deadline != NEVER);
        Self { fingerprint: name.fingerprint, deadline, bytes, len, db: name.db, state: State::Ordered, form }
    }

    #[inline]
    pub fn has_ttl(&self) -> bool {
        self.deadline != NEVER
    }
}

#[derive(Clone, Copy)]
struct Label {
    owner: u32,
    key_len: u32,
}

#[derive(Default)]
pub(crate) struct Keyspace {
    entries: Vec<Entry>,
    labels: Vec<Label>,
    free: Vec<Slot>,
}

impl Keyspace {
    /// Takes a slot for a key, which stays `Free` until it is stored.
    #[inline]
    pub fn reserve(&mut self, name: Name, entry: Entry) -> Slot {
        let (entry, label) = (Entry { state: State::Free, ..entry }, Label { owner: name.owner, key_len: name.len });
        let Some(slot) = self.free.pop() else {
            self.entries.push(entry);
            self.labels.push(label);
            return Slot(self.entries.len() as u32 - 1);
        };
        self.entries[slot.0 as usize] = entry;
        self.labels[slot.0 as usize] = label;
        slot
    }

    #[inline]
    pub fn release(&mut self, slot: Slot) {
        self[slot].state = State::Free;
        self.free.push(slot);
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&Entry> {
        self.entries.get(slot.0 as usize)
    }

    #[inline]
    pub fn name(&self, slot: Slot) -> Name {
        let (entry, label) = (&self[slot], self.labels[slot.0 as usize]);
        Name { owner: label.owner, fingerprint: entry.fingerprint, len: label.key_len, db: entry.db }
    }

    #[inline]
    pub fn value(&self, slot: Slot, layout: &Layout) -> Value {
        let entry @ &Entry { len, .. } = &self[slot];
        let body = || entry.bytes - layout.key_part(self.name(slot).len, entry.has_ttl());
        match entry.form {
            Form::Text => Value::Text { len },
            Form::Integer => Value::Integer { len, small: false },
            Form::SmallInteger => Value::Integer { len, small: true },
            Form::Buffer => Value::Buffer { len, bytes: body() },
            Form::Collection => Value::Collection { bytes: body() },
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
