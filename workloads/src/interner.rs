//! From fingerprints to dense ids, so that runs keep per-key state in flat arrays.

use crate::{Batch, Error};
use evictlab_sdk::prefetch;

/// Requests between asking for a cell and needing it.
const LOOKAHEAD: usize = 24;
const MAX_KEYS: u32 = 4_000_000_000;

/// A fingerprint's halves and an id: twelve bytes. An empty cell is also the answer for "no key".
type Cell = [u32; 3];

fn fingerprint_of(cell: &Cell) -> u64 {
    u64::from(cell[0]) | u64::from(cell[1]) << 32
}

/// The cell that holds the fingerprint, or the empty one where it belongs.
#[inline(always)]
fn find(cells: &mut [Cell], shift: u32, fingerprint: u64) -> &mut Cell {
    let mut place = (fingerprint >> shift) as usize;
    loop {
        let held = fingerprint_of(&cells[place]);
        if held.min(held ^ fingerprint) == 0 {
            return &mut cells[place];
        }
        place = (place + 1) & (cells.len() - 1);
    }
}

pub(crate) struct Interner {
    cells: Vec<Cell>,
    /// A fingerprint's top bits choose its cell, so growing copies the table in order.
    shift: u32,
    keys: u32,
}

impl Default for Interner {
    fn default() -> Self {
        Self { cells: vec![[0; 3]; 1 << 12], shift: 64 - 12, keys: 0 }
    }
}

impl Interner {
    pub fn assign_ids(&mut self, batch: &mut Batch) -> Result<(), Error> {
        if u64::from(self.keys) + batch.requests.len() as u64 > MAX_KEYS.into() {
            return Err(Error::new("over the limit of 4 billion distinct keys; replay a part of the trace"));
        }
        while (self.keys as usize + batch.requests.len()) * 4 > self.cells.len() * 3 {
            self.grow();
        }
        let (cells, shift, mut keys, requests) = (&mut self.cells[..], self.shift, self.keys, &mut batch.requests[..]);
        for index in 0..requests.len() {
            if let Some(ahead) = requests.get(index + LOOKAHEAD) {
                let cell = cells.as_ptr().wrapping_add((ahead.fingerprint >> shift) as usize);
                prefetch(cell);
                prefetch(cell.wrapping_add(3));
            }
            let fingerprint = requests[index].fingerprint;
            let cell = find(cells, shift, fingerprint);
            // Whether a key is new cannot be predicted, so it is not branched on.
            let is_new = fingerprint_of(cell) != fingerprint;
            keys += u32::from(is_new);
            requests[index].key = std::hint::select_unpredictable(is_new, keys, cell[2]);
            *cell = [fingerprint as u32, (fingerprint >> 32) as u32, requests[index].key];
        }
        (self.keys, batch.key_bound) = (keys, keys + 1);
        Ok(())
    }

    #[cold]
    fn grow(&mut self) {
        let doubled = vec![[0; 3]; self.cells.len() * 2];
        self.shift -= 1;
        for cell in std::mem::replace(&mut self.cells, doubled).iter().filter(|cell| cell[2] != 0) {
            // Earlier keys are the more popular, so each keeps the place nearer its own.
            let (mut cell, mut place) = (*cell, (fingerprint_of(cell) >> self.shift) as usize);
            while cell[2] != 0 {
                if self.cells[place][2].wrapping_sub(1) >= cell[2] {
                    std::mem::swap(&mut self.cells[place], &mut cell);
                }
                place = (place + 1) & (self.cells.len() - 1);
            }
        }
    }
}
