//! From fingerprints to dense ids, so that runs keep per-key state in flat arrays.

use crate::{Batch, Error};

/// Requests between asking for a cell and needing it.
const LOOKAHEAD: usize = 24;
const MAX_KEYS: u32 = 4_000_000_000;

/// Asks for the cache line at `address`. Any address is allowed.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A fingerprint's halves and an id: twelve bytes. An empty cell is also the answer for "no key".
type Cell = [u32; 3];

fn fingerprint_of(cell: &Cell) -> u64 {
    u64::from(cell[0]) | u64::from(cell[1]) << 32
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
        for index in 0..batch.requests.len() {
            if let Some(ahead) = batch.requests.get(index + LOOKAHEAD) {
                let cell = self.cells.as_ptr().wrapping_add((ahead.fingerprint >> self.shift) as usize);
                prefetch(cell);
                prefetch(cell.wrapping_add(3));
            }
            let request = &mut batch.requests[index];
            request.key = self.id(request.fingerprint);
        }
        batch.key_bound = self.keys + 1;
        Ok(())
    }

    #[inline]
    fn id(&mut self, fingerprint: u64) -> u32 {
        let place = self.place(fingerprint);
        if fingerprint_of(&self.cells[place]) == fingerprint {
            return self.cells[place][2];
        }
        self.keys += 1;
        self.cells[place] = [fingerprint as u32, (fingerprint >> 32) as u32, self.keys];
        if self.keys as usize * 8 > self.cells.len() * 5 {
            self.grow();
        }
        self.keys
    }

    /// The cell that holds the fingerprint, or the empty one where it belongs.
    #[inline]
    fn place(&self, fingerprint: u64) -> usize {
        let mut place = (fingerprint >> self.shift) as usize;
        loop {
            let held = fingerprint_of(&self.cells[place]);
            if held == fingerprint || held == 0 {
                return place;
            }
            place = (place + 1) & (self.cells.len() - 1);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let doubled = vec![[0; 3]; self.cells.len() * 2];
        self.shift -= 1;
        for cell in std::mem::replace(&mut self.cells, doubled).iter().filter(|cell| cell[2] != 0) {
            let place = self.place(fingerprint_of(cell));
            self.cells[place] = *cell;
        }
    }
}
