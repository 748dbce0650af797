//! Size classes. `used_memory` adds up what the allocator hands out, not what was asked for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    /// Upstream's bundled jemalloc, with an 8-byte quantum.
    Jemalloc,
    /// Debian's shared jemalloc, with a 16-byte quantum.
    Jemalloc16,
    /// glibc's malloc.
    Libc,
}

impl Allocator {
    #[inline]
    pub fn round(self, bytes: u64) -> u64 {
        if self == Self::Libc {
            return ((bytes + 8).next_multiple_of(16) - 8).max(24);
        }
        // Above the smallest sizes, each doubling has four classes. A double's exponent is the quickest logarithm.
        let (last, quantum) = (bytes.max(1) - 1, if self == Self::Jemalloc16 && bytes > 8 { 16 } else { 8 });
        let doubling = (((last | (4 * quantum)) as i64 as f64).to_bits() >> 52) - 1023;
        (last | ((1 << (doubling - 2)) - 1)) + 1
    }
}

#[cfg(test)]
mod tests {
    use super::Allocator::*;

    #[test]
    fn sizes_round_up_to_their_class() {
        let sizes = [1, 9, 17, 64, 65, 129, 4097];
        assert_eq!(sizes.map(|size| Jemalloc.round(size)), [8, 16, 24, 64, 80, 160, 5120]);
        assert_eq!(sizes.map(|size| Jemalloc16.round(size)), [8, 16, 32, 64, 80, 160, 5120]);
        assert_eq!(sizes.map(|size| Libc.round(size)), [24, 24, 24, 72, 72, 136, 4104]);
    }
}
