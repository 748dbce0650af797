//! Which slot a new key gets.
//!
//! Slots are handed out in ascending order, lap after lap, from an array kept a little larger than needed.
//! Keys stored one after another are then neighbours in memory. Most policies also evict them one after
//! another, so both the engine's arrays and the policy's are read in order instead of at random.

use crate::Slot;

const WORD: usize = u64::BITS as usize;
/// A lap starts again only if one slot in this many is free.
const SLACK: usize = 4;
const TIGHT_SLACK: usize = 64;

#[derive(Default)]
pub(crate) struct FreeSlots {
    /// Trades some of that order for memory, as a live server must.
    pub tight: bool,
    /// A bit for each free slot, but for those in `claimed`.
    words: Vec<u64>,
    /// The slots being handed out, which came from the word before `next_word`.
    claimed: u64,
    next_word: usize,
}

impl FreeSlots {
    /// One more than the highest slot so far.
    pub fn bound(&self) -> usize {
        self.words.len() * WORD
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<Slot> {
        let bit = (self.claimed != 0).then(|| self.claimed.trailing_zeros())?;
        self.claimed &= self.claimed - 1;
        Some(Slot(((self.next_word - 1) * WORD) as u32 + bit))
    }

    /// The slots that the next takes will give.
    pub fn claimed(&self) -> impl Iterator<Item = Slot> {
        let remainders = std::iter::successors(Some(self.claimed), |bits| Some(bits & bits.wrapping_sub(1)));
        remainders
            .take_while(|&bits| bits != 0)
            .map(|bits| Slot(((self.next_word - 1) * WORD) as u32 + bits.trailing_zeros()))
    }

    /// Makes the next `take` succeed. The bound may grow.
    pub fn refill(&mut self) {
        while self.claimed == 0 {
            if self.next_word == self.words.len() {
                let free: usize = self.words.iter().map(|word| word.count_ones() as usize).sum();
                let slack = if self.tight { TIGHT_SLACK } else { SLACK };
                if free * slack > self.bound() {
                    self.next_word = 0;
                } else {
                    self.words.resize(self.words.len() + self.words.len() / (4 * slack) + 1, u64::MAX);
                }
            }
            self.claimed = std::mem::take(&mut self.words[self.next_word]);
            self.next_word += 1;
        }
    }

    #[inline(always)]
    pub fn give_back(&mut self, slot: Slot) {
        self.words[slot.0 as usize / WORD] |= 1 << (slot.0 as usize % WORD);
    }
}
