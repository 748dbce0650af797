//! Prefetching for the keys of pipelined commands.
//!
//! A lookup waits for memory three or four times in a row. A pipeline's lookups can do that waiting together.

use super::Store;

/// The keys prefetched at once: about as many cache misses as a processor core keeps in flight.
pub const LOOKAHEAD: usize = 16;

impl Store {
    /// Brings what finding these keys will read into the processor's cache, one link of every chain at a time.
    pub fn warm(&self, db: u16, names: &[&[u8]]) {
        let mut searches = [(0, None); LOOKAHEAD];
        let mut open = names.len();
        for (search, name) in searches.iter_mut().zip(names) {
            search.0 = self.key(db, name).fingerprint;
            self.chains.prefetch_bucket(search.0);
        }
        while open > 0 {
            for index in 0..std::mem::take(&mut open) {
                let (fingerprint, last) = searches[index];
                if let Some(name) = last.map(|slot| self.core.name(slot)).filter(|name| name.fingerprint == fingerprint)
                {
                    self.records.prefetch(name.owner);
                } else if let Some(slot) = self.chains.step(fingerprint, last) {
                    self.core.prefetch(slot);
                    searches[open] = (fingerprint, Some(slot));
                    open += 1;
                }
            }
        }
    }
}
