//! The survey's conclusions, and the marks that they put on a later pass.
//!
//! A run may hit where the recorded server missed, or miss where it hit. So the writes that were refills are flagged,
//! and each read of a refilled key gets the size and TTL with which a miss would be filled.

use super::MAX_WAIT;
use super::shadow::{Presence, Shadow, Shape, may_fill};
use crate::{Action, Batch, Edit, Op, Request, flag};
use evictlab_protocol::Word;

/// How one key is refilled.
#[derive(Clone, Copy, Default)]
pub(super) struct Supply {
    pub refilled: bool,
    pub was_filled: bool,
    /// Microseconds; see `Verdict::window`.
    pub window: u32,
    /// The key's first written value, or that of another key of its pattern.
    pub shape: Option<Shape>,
}

/// What a [`super::Survey`] concluded about a recording's refills and starting keys.
pub struct Refills {
    pub(super) supplies: Vec<Supply>,
    /// Requests that store the keys which the server must have held at the start, where it did not list them.
    pub starting_keys: Batch,
    /// How many keys `starting_keys` stores. One key may take two requests.
    pub starting_key_count: u64,
    /// How many of those take their size from another key.
    pub unknown_sizes: u64,
    /// The patterns that were read, most first, and whether each is refilled.
    pub patterns: Vec<(String, bool)>,
    /// The user's patterns that matched no key.
    pub idle_globs: Vec<String>,
}

impl Refills {
    pub(super) fn new(key_bound: usize) -> Self {
        let mut starting_keys = Batch::default();
        starting_keys.key_bound = key_bound as u32;
        Self {
            supplies: vec![Supply::default(); key_bound],
            starting_keys,
            starting_key_count: 0,
            unknown_sizes: 0,
            patterns: Vec::new(),
            idle_globs: Vec::new(),
        }
    }

    pub(super) fn start_with(&mut self, name: Option<&[u8]>, key: Request, shape: Shape, ttl: u64) {
        let key = Request { flags: flag::PRELOAD, size: shape.size, argument: ttl, ..key };
        let batch = &mut self.starting_keys;
        self.starting_key_count += 1;
        let Some((kind, count)) = shape.collection else {
            return batch.push(name, Request { op: Op::Set, ..key.with(shape.form) });
        };
        let element = Word::text((shape.size / count).into());
        batch.push(name, Request { op: Op::Edit, argument: batch.edits.len() as u64, ..key });
        batch
            .edits
            .push(Edit { kind, action: Action::Bulk { count: count.into(), name: element, value: Word::default() } });
        if ttl > 0 {
            batch.push(name, Request { op: Op::Expire, ..key });
        }
    }

    /// For one pass. With `every_miss`, reads carry their fills even where the recording has one: for formats
    /// that leave the recorded fills out.
    pub fn marker(&self, every_miss: bool) -> Marker<'_> {
        Marker { refills: self, shadow: Shadow::default(), preloaded: Vec::new(), every_miss }
    }
}

/// Marks one pass over a recording, following what the server held as it goes.
pub struct Marker<'a> {
    refills: &'a Refills,
    shadow: Shadow,
    /// Keys whose TTL is what was left at the start, not what a refill would give.
    preloaded: Vec<bool>,
    every_miss: bool,
}

impl Marker<'_> {
    /// Flags the refills in `batch`, and gives reads their fills. It must see every batch, in order.
    pub fn mark(&mut self, batch: &mut Batch) {
        self.shadow.reserve(batch.key_bound);
        self.preloaded.resize(self.preloaded.len().max(batch.key_bound as usize), false);
        for index in 0..batch.requests.len() {
            let request = batch.requests[index];
            let edit = batch.edit(&request).copied();
            let supply = self.refills.supplies.get(request.key as usize).copied().unwrap_or_default();
            let held = *self.shadow.find(&request);
            let window = |found| if found == Presence::Stored { supply.window.into() } else { MAX_WAIT };
            let answers = held.read.is_some_and(|read| !read.saw_hit && request.time - read.time <= window(read.found));
            let starts_fill = supply.refilled && answers && may_fill(&request, edit.as_ref());
            let finishes = request.op == Op::Expire || edit.is_some_and(|edit| edit.action.creates());
            let continues_fill =
                finishes && held.filling_since.is_some_and(|since| request.time - since <= supply.window.into());
            self.shadow.apply(&request, edit.as_ref(), starts_fill);

            let (marked, preloaded) = (&mut batch.requests[index], &mut self.preloaded[request.key as usize]);
            if matches!(request.op, Op::Set | Op::Expire) {
                *preloaded = request.has(flag::PRELOAD);
            }
            if starts_fill || continues_fill {
                marked.flags |= flag::REFILL;
            } else if supply.refilled && request.op == Op::Set && !request.has(flag::PRELOAD) {
                let may_answer = held.read.is_some_and(|read| !read.saw_hit && request.time - read.time <= MAX_WAIT);
                marked.flags |= if may_answer { flag::MAYBE_REFILL } else { flag::UPDATES };
            }
            let shape = match (held.presence, supply.shape) {
                _ if !request.is_read() => continue,
                (Presence::Stored, _) if !supply.refilled => {
                    (marked.flags, marked.size) = (marked.flags | flag::UNREFILLED, held.shape.size);
                    continue;
                }
                (Presence::Stored, Some(usual)) if *preloaded && held.shape.ttl > 0 => {
                    Shape { ttl: usual.ttl.max(held.shape.ttl), ..held.shape }
                }
                (Presence::Stored, _) => held.shape,
                (_, Some(usual)) if self.every_miss && supply.refilled && supply.was_filled => usual,
                _ => continue,
            };
            let how = if shape.collection.is_some() { flag::RESTORES } else { flag::FILLS | shape.form };
            *marked = Request { size: shape.size, argument: shape.ttl, ..marked.with(how) };
        }
    }
}
