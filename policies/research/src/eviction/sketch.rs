//! TinyLFU's frequency estimate: a count-min sketch whose counters are halved now and then.

use evictlab_sdk::mix;

const ROWS: usize = 4;
const MAX_COUNT: u8 = 15;
/// Counts between halvings, for each column.
const PERIOD: u64 = 10;

pub struct Sketch {
    columns: Vec<[u8; ROWS]>,
    counted: u64,
}

impl Default for Sketch {
    fn default() -> Self {
        Self { columns: vec![[0; ROWS]; 64], counted: 0 }
    }
}

impl Sketch {
    /// Keeps at least two columns for each of `keys`. Doubling copies the counters, so estimates survive.
    pub fn fit(&mut self, keys: u64) {
        while (self.columns.len() as u64) < 2 * keys {
            self.columns.extend_from_within(..);
        }
    }

    pub fn estimate(&self, fingerprint: u64) -> u8 {
        self.cells(fingerprint).into_iter().map(|(column, row)| self.columns[column][row]).fold(MAX_COUNT, u8::min)
    }

    /// Raises only the lowest counters, which keeps collisions from inflating the others.
    pub fn count(&mut self, fingerprint: u64) {
        let raised = (self.estimate(fingerprint) + 1).min(MAX_COUNT);
        for (column, row) in self.cells(fingerprint) {
            self.columns[column][row] = self.columns[column][row].max(raised);
        }
        self.counted += 1;
        if self.counted >= PERIOD * self.columns.len() as u64 {
            self.counted /= 2;
            self.columns.as_flattened_mut().iter_mut().for_each(|count| *count /= 2);
        }
    }

    fn cells(&self, fingerprint: u64) -> [(usize, usize); ROWS] {
        let (step, mask) = (mix(fingerprint) | 1, self.columns.len() as u64 - 1);
        std::array::from_fn(|row| ((fingerprint.wrapping_add(step.wrapping_mul(row as u64)) & mask) as usize, row))
    }
}
