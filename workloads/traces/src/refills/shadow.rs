//! What the recorded server would hold if it never evicted.
//!
//! The survey and the marker follow each key's writes, deletions and TTL here. A read of a key that is gone surely
//! missed, and a read of one that was just used almost surely hit. This is unrelated to the live server's shadows.

use super::MAX_WAIT;
use crate::{Action, Edit, Micros, Op, Request, flag};
use evictlab_protocol::CollectionKind;
use std::collections::HashMap;

/// A key used within this many requests has hardly ever been evicted since.
const SURELY_KEPT: u64 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Presence {
    /// The recording has not written the key yet.
    #[default]
    Unknown,
    Gone,
    /// Present, unless it was evicted.
    Stored,
}

/// A value, as far as a refill needs it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shape {
    /// A string's bytes, or those of a collection's elements together.
    pub size: u32,
    pub form: u32,
    pub ttl: u64,
    pub collection: Option<(CollectionKind, u32)>,
}

/// The latest read that no write has answered.
#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub time: Micros,
    pub found: Presence,
    /// The reply showed a hit.
    pub saw_hit: bool,
    /// That, or the key had only just been used.
    pub surely_hit: bool,
    /// Clients that miss together each fill.
    pub waiting: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Held {
    pub presence: Presence,
    pub shape: Shape,
    pub read: Option<Read>,
    /// When the latest fill began, while more of its writes may follow.
    pub filling_since: Option<Micros>,
    deadline: Option<Micros>,
    /// The number of the latest request for the key.
    used_at: u64,
}

/// Whether the request could be the first write of a fill.
pub(super) fn may_fill(request: &Request, edit: Option<&Edit>) -> bool {
    let adds = |edit: &Edit| matches!(edit.action, Action::Put { .. } | Action::PutIfNew { .. } | Action::Push { .. });
    (request.op == Op::Set || edit.is_some_and(adds))
        && !request.has(flag::IF_PRESENT | flag::KEEP_TTL | flag::STEP | flag::PRELOAD)
}

#[derive(Default)]
pub(super) struct Shadow {
    keys: Vec<Held>,
    requests: u64,
    /// The request numbers of the latest FLUSHALL, and of each database's FLUSHDB.
    flushed_all: u64,
    flushed: HashMap<u16, u64>,
    taken: Held,
}

impl Shadow {
    pub fn reserve(&mut self, key_bound: u32) {
        self.keys.resize(self.keys.len().max(key_bound as usize), Held::default());
    }

    pub fn held(&self, key: u32) -> &Held {
        &self.keys[key as usize]
    }

    /// The key as `request` finds it.
    pub fn find(&mut self, request: &Request) -> &mut Held {
        let held = &mut self.keys[request.key as usize];
        let flushed = self.flushed.get(&request.db).copied().unwrap_or(0).max(self.flushed_all);
        let expired = held.deadline.is_some_and(|deadline| request.time > deadline);
        if held.used_at < flushed || expired || (request.has(flag::SAW_MISS) && held.presence == Presence::Stored) {
            (held.presence, held.deadline) = (Presence::Gone, None);
        }
        held.read.take_if(|read| request.time - read.time > MAX_WAIT);
        held
    }

    /// Call after `find`.
    pub fn apply(&mut self, request: &Request, edit: Option<&Edit>, starts_fill: bool) {
        self.requests += 1;
        let held = &mut self.keys[request.key as usize];
        let stored = held.presence == Presence::Stored;
        let recently_used = self.requests - std::mem::replace(&mut held.used_at, self.requests) <= SURELY_KEPT;
        let refused = !starts_fill && request.has(if stored { flag::IF_ABSENT } else { flag::IF_PRESENT });
        if request.is_read() {
            let earlier =
                held.read.filter(|read| !stored && read.found != Presence::Stored).map_or(0, |read| read.waiting);
            let saw_hit = request.has(flag::SAW_HIT);
            let surely_hit = saw_hit || (stored && recently_used);
            held.read = Some(Read {
                time: request.time,
                found: held.presence,
                saw_hit,
                surely_hit,
                waiting: earlier.saturating_add(1),
            });
            held.filling_since = None;
            return;
        }
        match request.op {
            Op::Set if refused => {}
            Op::Set => {
                held.presence = Presence::Stored;
                held.shape = Shape {
                    size: request.size,
                    form: request.flags & flag::VALUE_FORM,
                    collection: None,
                    ..held.shape
                };
                if !(stored && request.has(flag::KEEP_TTL)) {
                    held.expire_in(request.argument, request.time);
                }
            }
            Op::Incr | Op::Append | Op::Extend if !stored => {
                held.create(Shape { size: request.size.max(1), ..Shape::default() })
            }
            Op::Append => held.shape.size = held.shape.size.saturating_add(request.size),
            Op::Expire if stored && request.argument > 0 => held.expire_in(request.argument, request.time),
            Op::Persist => held.expire_in(0, request.time),
            Op::Expire if request.argument > 0 => {}
            Op::Del | Op::Expire => (held.presence, held.deadline) = (Presence::Gone, None),
            Op::Take | Op::Copy => {
                self.taken = *held;
                held.presence = if request.op == Op::Take { Presence::Gone } else { held.presence };
            }
            Op::Put if self.taken.presence == Presence::Stored => {
                *held = Held { used_at: self.requests, read: None, ..self.taken }
            }
            Op::Edit if !refused => edit
                .filter(|edit| edit.action.creates())
                .into_iter()
                .for_each(|edit| held.add(edit, !stored || starts_fill)),
            Op::FlushDb => _ = self.flushed.insert(request.db, self.requests),
            Op::FlushAll => self.flushed_all = self.requests,
            _ => {}
        }
        held.answer_read(request, stored, starts_fill);
    }
}

impl Held {
    fn expire_in(&mut self, ttl: u64, now: Micros) {
        self.shape.ttl = ttl;
        self.deadline = (ttl > 0).then(|| (now / 1000 + ttl) * 1000 + 999);
    }

    fn create(&mut self, shape: Shape) {
        (self.presence, self.shape, self.deadline) = (Presence::Stored, shape, None);
    }

    fn add(&mut self, edit: &Edit, afresh: bool) {
        if afresh {
            self.create(Shape::default());
        }
        let bytes = match edit.action {
            Action::Put { name, value, .. } | Action::PutIfNew { name, value, .. } => {
                name.len.saturating_add(value.len)
            }
            Action::Push { word, .. } => word.len,
            _ => 0,
        };
        // Later edits mostly overwrite, so only the writes that built the collection are added up.
        if afresh || self.filling_since.is_some() {
            self.shape.size = self.shape.size.saturating_add(bytes);
            self.shape.collection =
                Some((edit.kind, self.shape.collection.map_or(0, |(_, count)| count).saturating_add(1)));
        }
    }

    fn answer_read(&mut self, request: &Request, was_stored: bool, starts_fill: bool) {
        if starts_fill {
            self.filling_since = Some(request.time);
        }
        self.read = match self.read {
            // Some applications delete a missing collection before they build it.
            read if request.op == Op::Del && !was_stored => read,
            Some(read) if read.waiting > 1 && request.op == Op::Set => Some(Read { waiting: read.waiting - 1, ..read }),
            _ => None,
        };
    }
}
