//! Counts latencies to within one part in 64.

use hdrhistogram::Histogram;

const LONGEST_NS: u64 = 1 << 46;
/// A double's exponent and six more bits name a bucket.
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - 6;
const FIRST_BUCKET: u64 = 1f64.to_bits() >> DROPPED_BITS;
const BUCKETS: usize = 64 << 6;

/// Recording straight into a `Histogram` took a twentieth of a replay.
#[derive(Clone)]
pub(super) struct Latencies(Box<[u64; BUCKETS]>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Box::new([0; BUCKETS]))
    }
}

impl Latencies {
    #[inline]
    pub fn record(&mut self, ns: u64) {
        let ns = (ns | 1).min(2 * LONGEST_NS) as i64 as f64;
        self.0[((ns.to_bits() >> DROPPED_BITS) - FIRST_BUCKET) as usize % BUCKETS] += 1;
    }

    pub fn at<const N: usize>(&self, quantiles: [f64; N]) -> [u64; N] {
        let mut histogram = Histogram::<u64>::new_with_max(LONGEST_NS, 2).expect("valid bounds");
        for (bucket, &count) in (FIRST_BUCKET..).zip(&*self.0).filter(|&(_, &count)| count > 0) {
            histogram.saturating_record_n(f64::from_bits(bucket << DROPPED_BITS) as u64, count);
        }
        quantiles.map(|quantile| histogram.value_at_quantile(quantile))
    }
}
