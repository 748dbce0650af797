//! A hierarchical timing wheel (Varghese and Lauck, SOSP 1987).
//!
//! Time is a number in base 64, with a wheel of 64 spokes for each digit. A key sits at the level
//! of the highest digit in which its due time differs from the wheel's position, and moves down
//! when the wheel reaches its spoke. Filing or cancelling a key takes constant time.
//!
//! Here the wheel does not turn through every unit of time, but jumps to its next occupied spoke.

use evictlab_sdk::{About, Chain, Cycle, Expiry, Key, List, Micros, Setup, Slot};

/// The time between spokes of the lowest wheel: a millisecond, the precision of Redis's deadlines.
const UNIT: Micros = 1000;
/// Bits of the time for each level. With six, one `u64` has a bit for each spoke.
const DIGIT_BITS: u32 = 6;
/// Spokes in each level's wheel.
const SPOKES: usize = 1 << DIGIT_BITS;
/// Wheels: enough digits for any deadline, in milliseconds.
const LEVELS: usize = 10;
/// What a server would spend on a spoke: two 8-byte pointers.
const SPOKE_BYTES: usize = 16;

#[derive(Clone, Default)]
struct Timer {
    deadline: Micros,
    spoke: u16,
}

/// `timer-wheel`: reclaims each key in the first cycle after the millisecond of its deadline.
pub struct TimerWheel {
    timers: Chain<Timer>,
    spokes: Vec<List>,
    /// A bit for each spoke that holds keys, so that empty time is skipped.
    occupied: [u64; LEVELS],
    /// How far the wheel has turned, in units.
    position: u64,
}

impl TimerWheel {
    /// Files a key under the first unit of time in which it is sure to have expired.
    fn schedule(&mut self, slot: Slot, deadline: Micros) {
        let due = (deadline / UNIT + 1).max(self.position);
        // The extra bit puts a key that is due now at level 0.
        let differing_bits = (due ^ self.position) | 1;
        let level = differing_bits.ilog2() / DIGIT_BITS;
        let digit = (due >> (level * DIGIT_BITS)) as usize % SPOKES;
        let spoke = level as usize * SPOKES + digit;
        self.occupied[level as usize] |= 1 << digit;
        self.timers[slot] = Timer { deadline, spoke: spoke as u16 };
        self.timers.push(&mut self.spokes[spoke], slot);
    }

    fn cancel(&mut self, slot: Slot) {
        let spoke = usize::from(self.timers[slot].spoke);
        self.timers.remove(&mut self.spokes[spoke], slot);
        if self.spokes[spoke].oldest().is_none() {
            self.occupied[spoke / SPOKES] &= !(1 << (spoke % SPOKES));
        }
    }

    /// When the wheel reaches its next occupied spoke, and a key there.
    fn next(&self) -> Option<(u64, Slot)> {
        let starts = (0..LEVELS).filter(|&level| self.occupied[level] != 0).map(|level| {
            let digit = self.occupied[level].trailing_zeros();
            let shift = level as u32 * DIGIT_BITS;
            let higher_digits = self.position >> (shift + DIGIT_BITS) << (shift + DIGIT_BITS);
            let start = higher_digits | (u64::from(digit) << shift);
            (start, level * SPOKES + digit as usize)
        });
        let (start, spoke) = starts.min()?;
        Some((start, self.spokes[spoke].oldest()?))
    }
}

impl Expiry for TimerWheel {
    const ABOUT: About = About::new("timer-wheel", "File keys by deadline in wheels of growing span")
        .paper("Varghese and Lauck, SOSP 1987")
        .fixed_bytes((LEVELS * SPOKES * SPOKE_BYTES) as u32)
        .key_bytes(16);

    fn new(_: &Setup) -> Self {
        Self {
            timers: Chain::default(),
            spokes: vec![List::default(); LEVELS * SPOKES],
            occupied: [0; LEVELS],
            position: 0,
        }
    }

    fn inserted(&mut self, key: &Key) {
        if self.occupied == [0; LEVELS] {
            self.position = key.time / UNIT;
        }
        self.schedule(key.slot, key.deadline);
    }

    fn removed(&mut self, key: &Key) {
        self.cancel(key.slot);
    }

    fn run(&mut self, cycle: &mut Cycle) {
        while let Some((start, slot)) = self.next() {
            if start > cycle.now() / UNIT || cycle.out_of_time() {
                return cycle.idle_until(start.saturating_mul(UNIT) - 1);
            }
            self.position = self.position.max(start);
            self.cancel(slot);
            let deadline = self.timers[slot].deadline;
            if cycle.is_dead(deadline) {
                cycle.expire(slot);
            } else {
                self.schedule(slot, deadline);
            }
        }
    }
}
