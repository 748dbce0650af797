//! The first pass over a recording.
//!
//! It gathers evidence for each pattern of keys on whether a write follows a miss, and how soon. It also notes the keys
//! that were read before any write, from which the starting keys are inferred.

use super::evidence::{Evidence, Verdict};
use super::marking::{Refills, Supply};
use super::shadow::{Presence, Shadow, Shape, may_fill};
use crate::{Batch, Micros, Op, Patterns, Request, flag};
use evictlab_protocol::glob::matches;
use std::collections::{HashMap, HashSet};

/// Whether keys that are read but never filled were there from the start, or exist nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StartingKeys {
    /// Judge from the reads.
    #[default]
    Unknown,
    /// The server was not empty, but its keys are not listed.
    Unlisted,
    /// There were none but those listed.
    Known,
}

/// What the user knows better. Patterns are globs, separated by spaces.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    /// Keys that are refilled whatever the evidence says.
    pub refill: String,
    /// Keys that are never refilled. This wins where both match.
    pub no_refill: String,
    /// What is known about the keys that the server held at the start.
    pub starting_keys: StartingKeys,
    /// Inferred starting keys get their names, which writing them out and placing them on shards need.
    pub keeps_names: bool,
}

/// A key's reads before the recording first wrote it.
#[derive(Clone, Copy, Default)]
struct EarlyReads {
    count: u32,
    first: Micros,
    last: Micros,
    before_last: Micros,
    /// The size, if a reply showed a hit.
    seen_hit: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct KeyRecord {
    /// A request that names the key.
    request: Request,
    pattern: u32,
    forced: Option<bool>,
    was_filled: bool,
    reads: u32,
    early: EarlyReads,
    first_write: Option<Micros>,
    /// The first value that the recording itself wrote.
    written: Option<Shape>,
    writing: bool,
}

/// Learns how a recording's keys are refilled. Give it every batch in order, and then conclude.
#[derive(Default)]
pub struct Survey {
    rules: Rules,
    shadow: Shadow,
    patterns: Patterns,
    evidence: Vec<Evidence>,
    keys: Vec<KeyRecord>,
    names: Vec<Box<[u8]>>,
    matched_globs: HashSet<String>,
    start: Option<Micros>,
}

impl Survey {
    /// A survey that has seen no requests.
    pub fn new(rules: Rules) -> Self {
        Self { rules, keys: vec![KeyRecord::default()], ..Self::default() }
    }

    /// `batch` must have names.
    pub fn observe(&mut self, batch: &Batch) {
        self.shadow.reserve(batch.key_bound);
        for (index, request) in batch.requests.iter().enumerate() {
            self.start.get_or_insert(request.time);
            if request.key as usize == self.keys.len() {
                self.meet(batch.name(index), request);
            }
            let (edit, held) = (batch.edit(request), *self.shadow.find(request));
            let missed = held.read.filter(|read| read.found != Presence::Stored && !read.surely_hit);
            let fills = missed.is_some() && may_fill(request, edit);
            self.shadow.apply(request, edit, fills);
            if request.key == 0 {
                continue;
            }
            let (key, now) = (&mut self.keys[request.key as usize], *self.shadow.held(request.key));
            let evidence = &mut self.evidence[key.pattern as usize];
            let created = held.presence != Presence::Stored && now.presence == Presence::Stored;
            if held.presence == Presence::Unknown && now.presence != Presence::Unknown {
                key.first_write = Some(request.time);
            }
            match (held.read, now.read) {
                _ if request.has(flag::PRELOAD) => continue,
                (_, Some(read)) if request.is_read() => {
                    key.note_read(request, read.found);
                    evidence.sure_misses += u64::from(read.found == Presence::Gone && read.waiting == 1);
                    evidence.sure_hits += u64::from(read.surely_hit);
                    continue;
                }
                (Some(read), _) if fills => evidence.fills.add(request.time - read.time),
                (Some(read), _) if read.surely_hit && !matches!(request.op, Op::Expire | Op::Del) => {
                    evidence.writes_after_sure_hits.add(request.time - read.time);
                }
                _ => evidence.unprompted_creations += u64::from(created),
            }
            key.was_filled |= fills;
            key.writing |= key.written.is_none() && (created || request.op == Op::Set);
            if key.writing && now.presence == Presence::Stored {
                key.written = Some(now.shape);
            }
        }
    }

    fn meet(&mut self, name: &[u8], request: &Request) {
        let pattern = self.patterns.of(name);
        self.evidence.resize(self.patterns.names().len(), Evidence::default());
        let mut listed = |globs: &str| {
            let found = globs.split_whitespace().find(|glob| matches(glob.as_bytes(), name));
            found.inspect(|&glob| _ = self.matched_globs.insert(glob.into())).is_some()
        };
        let forced =
            if listed(&self.rules.no_refill) { Some(false) } else { listed(&self.rules.refill).then_some(true) };
        self.names.extend(self.rules.keeps_names.then(|| name.into()));
        self.keys.push(KeyRecord { request: *request, pattern, forced, ..KeyRecord::default() });
    }

    /// A pattern that shows nothing, such as one user's keys that never missed, goes with its family.
    fn verdicts(&self) -> Vec<Verdict> {
        let named = || self.patterns.names().iter().map(|name| Patterns::family(name)).zip(&self.evidence);
        let mut families: HashMap<_, Evidence> = HashMap::new();
        named().for_each(|(family, evidence)| families.entry(family).or_default().merge(evidence));
        named()
            .map(|(family, evidence)| if evidence.is_empty() { &families[family] } else { evidence }.verdict())
            .collect()
    }

    /// On a server that was not empty, keys that were read without a fill are the popular ones, or are filled later.
    fn started_with_keys(&self, verdicts: &[Verdict]) -> bool {
        let (mut unfilled, mut unfilled_reads, mut filled_later, mut filled, mut filled_reads) =
            (0.0, 0.0, 0.0, 0.0, 0.0);
        for key in self.keys.iter().skip(1).filter(|key| key.early.count > 0) {
            let verdict = verdicts[key.pattern as usize];
            if verdict.refilled && key.last_unfilled_read(verdict.window).is_some() {
                unfilled += 1.0;
                unfilled_reads += f64::from(key.reads);
                filled_later +=
                    f64::from(key.first_write.is_some_and(|write| write - key.early.last <= verdict.window));
            } else if verdict.refilled {
                filled += 1.0;
                filled_reads += f64::from(key.reads);
            }
        }
        let popular = unfilled_reads > filled_reads && unfilled_reads / unfilled > 1.5 * filled_reads / filled;
        unfilled >= 20.0 && (popular || filled_later >= unfilled / 20.0)
    }

    /// Decides for each key whether it is refilled, and whether the server held it at the start.
    pub fn conclude(self) -> Refills {
        let (verdicts, start) = (self.verdicts(), self.start.unwrap_or(0));
        let infers = match self.rules.starting_keys {
            StartingKeys::Unknown => self.started_with_keys(&verdicts),
            starting_keys => starting_keys == StartingKeys::Unlisted,
        };
        let mut examples = vec![Vec::new(); verdicts.len()];
        self.keys.iter().skip(1).for_each(|key| examples[key.pattern as usize].extend(key.written));
        let longest_ttl =
            |shapes: &Vec<Shape>| shapes.iter().map(|shape| shape.ttl.wrapping_sub(1).saturating_add(1)).max();
        let longest_ttls: Vec<_> = examples.iter().map(longest_ttl).collect();

        let mut refills = Refills::new(self.keys.len());
        for (id, key) in self.keys.iter().enumerate().skip(1) {
            let (pattern, dice) = (key.pattern as usize, key.request.fingerprint);
            let verdict = verdicts[pattern];
            let refilled = key.forced.unwrap_or(verdict.refilled || (key.was_filled && !verdict.reads_then_writes));
            let example = examples[pattern].get(dice as usize % examples[pattern].len().max(1)).copied();
            let shape = key.written.or(example);
            refills.supplies[id] =
                Supply { refilled, window: verdict.window as u32, shape, was_filled: key.was_filled };

            // A key that outlasts its pattern's longest TTL without a fill is a row that exists nowhere.
            let alive_until =
                key.last_unfilled_read(verdict.window).filter(|_| infers && (refilled || key.early.count > 1));
            let alive_for = alive_until
                .map(|time| (time - start) / 1000 + 1)
                .filter(|&ms| longest_ttls[pattern].is_some_and(|ttl| ms <= ttl));
            let seen_for = key
                .early
                .seen_hit
                .filter(|_| self.rules.starting_keys != StartingKeys::Known)
                .map(|_| (key.early.before_last.max(key.early.first) - start) / 1000 + 1);
            if let Some(alive_for) = alive_for.or(seen_for) {
                let mut shape = shape.unwrap_or_default();
                shape.size = key.early.seen_hit.filter(|&size| size > 0).unwrap_or(shape.size);
                let remaining = if shape.ttl == 0 {
                    0
                } else {
                    alive_for + (dice >> 32) % (shape.ttl.saturating_sub(alive_for) + 1)
                };
                refills.start_with(
                    self.names.get(id - 1).map(|name| &name[..]),
                    Request { time: start, ..key.request },
                    shape,
                    remaining,
                );
                refills.unknown_sizes +=
                    u64::from(key.written.is_none() && key.early.seen_hit.is_none_or(|size| size == 0));
            }
        }
        let globs = [&self.rules.refill, &self.rules.no_refill].into_iter().flat_map(|globs| globs.split_whitespace());
        refills.idle_globs = globs.filter(|glob| !self.matched_globs.contains(*glob)).map(String::from).collect();
        let mut reads = vec![[0u64; 2]; verdicts.len()];
        for (key, supply) in self.keys.iter().zip(&refills.supplies).skip(1) {
            reads[key.pattern as usize][usize::from(supply.refilled)] += u64::from(key.reads);
        }
        let mut patterns: Vec<_> =
            self.patterns.names().iter().zip(reads).filter(|(_, reads)| *reads != [0, 0]).collect();
        patterns.sort_by_key(|(_, [others, refilled])| std::cmp::Reverse(others + refilled));
        refills.patterns =
            patterns.into_iter().map(|(name, [others, refilled])| (name.clone(), refilled > others)).collect();
        refills
    }
}

impl KeyRecord {
    fn note_read(&mut self, request: &Request, found: Presence) {
        self.reads = self.reads.saturating_add(1);
        self.writing = false;
        if found == Presence::Unknown && !(request.has(flag::SAW_MISS) && self.early.count == 0) {
            let EarlyReads { count, first, last, seen_hit, .. } = self.early;
            self.early = EarlyReads {
                count: count.saturating_add(1),
                first: if count == 0 { request.time } else { first },
                last: request.time,
                before_last: last,
                seen_hit: seen_hit
                    .filter(|&size| size > 0)
                    .or(request.has(flag::SAW_HIT).then_some(request.size))
                    .or(seen_hit),
            };
        }
    }

    /// The latest read before the first write that no fill followed: a hit, or a row that exists nowhere.
    fn last_unfilled_read(&self, window: Micros) -> Option<Micros> {
        let EarlyReads { count, first, last, before_last, .. } = self.early;
        [last, before_last.max(first), first]
            .into_iter()
            .find(|&read| count > 0 && self.first_write.is_none_or(|write| write - read > window))
    }
}
