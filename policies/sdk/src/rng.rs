//! Randomness that is the same in every form of a policy.
//!
//! A run must give the same result built in, as a dylib and as wasm, so policies draw from this
//! seeded generator and never from the platform. It is not for cryptography.

/// SplitMix64's step between states: 2^64 divided by the golden ratio.
const GOLDEN_GAMMA: u64 = 0x9E37_79B9_7F4A_7C15;

/// The SplitMix64 finaliser: a bijection that spreads every input bit over the output.
#[inline]
pub fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// SplitMix64. It needs no 128-bit product, which wasm lacks.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// Starts the sequence for `seed`. The seed is mixed first, so neighbouring seeds are
    /// unrelated.
    pub fn new(seed: u64) -> Self {
        Self(mix(seed))
    }

    /// The next 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN_GAMMA);
        mix(self.0)
    }

    /// Uniform in `0..bound`, or 0 if `bound` is 0.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        // Scaling a 32-bit fraction spares a division.
        let fraction = self.bits() >> 32;
        ((fraction * u64::from(bound)) >> 32) as u32
    }

    /// Uniform in `[0, 1)`.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        let mantissa = self.bits() >> (u64::BITS - f64::MANTISSA_DIGITS);
        // A signed integer converts to a float in one instruction.
        mantissa as i64 as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
    }
}
