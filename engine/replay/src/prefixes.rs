//! Which pattern of names each key has, so that results can be split by it.
//!
//! A key's pattern is worked out once, from the first request that has its name, and is then kept by key id.

use evictlab_traces::{Batch, Patterns};
use std::collections::BTreeSet;

/// In place of a pattern's number: the key's name has not been seen.
const UNKNOWN: u16 = u16::MAX;

/// The patterns found so far, and the one that each key belongs to.
#[derive(Default)]
pub struct Prefixes {
    patterns: Patterns,
    /// By key id.
    of_key: Vec<u16>,
}

impl Prefixes {
    /// Fills in the batch's `patterns`.
    pub fn label(&mut self, batch: &mut Batch) {
        self.of_key.resize(self.of_key.len().max(batch.key_bound as usize), UNKNOWN);
        // Inferred starting keys have no name until their first request.
        if !batch.has_names() {
            return;
        }
        let mut labels = std::mem::take(&mut batch.patterns);
        labels.extend(batch.requests.iter().enumerate().map(|(index, request)| {
            let pattern = &mut self.of_key[request.key as usize];
            if *pattern == UNKNOWN && request.key != 0 {
                *pattern = self.patterns.of(batch.name(index)) as u16;
            }
            *pattern
        }));
        batch.patterns = labels;
    }

    /// Each pattern as text, by its number.
    pub fn names(&self) -> &[String] {
        self.patterns.names()
    }

    /// The words in the names that do not vary from key to key.
    pub fn fixed_words(&self) -> BTreeSet<String> {
        evictlab_results::fixed_words(self.patterns.census())
    }

    /// An index into `names`, or past them.
    pub fn of(&self, key: u32) -> usize {
        self.of_key[key as usize].into()
    }
}
