//! Least hit density: learn how many hits a key of each age and class still earns for the room and time it takes.
//!
//! Unlike the paper's, ages fall into logarithmic bins, so no coarsening needs tuning; a key's class is its
//! number of hits; and there are no explorer keys, because sampling lets a few of every kind grow old.

use evictlab_sdk::abi::{INCOMING, MISS};
use evictlab_sdk::{About, Bag, Eviction, Key, Micros, Setting, Setup, Slot};

const CLASSES: usize = 8;
/// Four bins for each doubling of age, up to 2^40 requests.
const BINS: usize = 160;
/// What is kept of the old counts at each fit.
const MEMORY: f32 = 0.9;

fn bin(age: u64) -> usize {
    (((age as i64 + 1) as f32).to_bits() as usize >> 21).wrapping_sub(127 << 2).min(BINS - 1)
}

fn bin_start(bin: usize) -> f32 {
    f32::from_bits((bin as u32 + (127 << 2)) << 21)
}

#[derive(Clone)]
struct Class {
    hits: [f32; BINS],
    ends: [f32; BINS],
    density: [f32; BINS],
}

impl Class {
    fn fit(&mut self) {
        let (mut hits, mut ends, mut time) = (0.0, 0.0, 0.0);
        for bin in (0..BINS).rev() {
            // Lifetimes that end later span the whole bin, and those that end in it span half.
            time += (ends + self.ends[bin] / 2.0) * (bin_start(bin + 1) - bin_start(bin));
            (hits, ends) = (hits + self.hits[bin], ends + self.ends[bin]);
            // A tenth of an imagined hit orders unexplored ages as LRU would.
            self.density[bin] = (hits + 0.1) / (time + bin_start(bin));
            self.hits[bin] *= MEMORY;
            self.ends[bin] *= MEMORY;
        }
    }
}

struct Usage {
    used_at: u64,
    size: u32,
    hits: u32,
}

impl Usage {
    fn class(&self) -> usize {
        ((u32::BITS - self.hits.leading_zeros()) as usize).min(CLASSES - 1)
    }
}

pub struct Lhd {
    keys: Bag<Usage>,
    classes: Vec<Class>,
    request: u64,
    ends_since_fit: u32,
    samples: u32,
}

impl Lhd {
    fn end_lifetime(&mut self, key: &Key, hit: bool) {
        self.request = key.request;
        let usage = &self.keys[key.slot];
        let (class, bin) = (&mut self.classes[usage.class()], bin(key.request - usage.used_at));
        class.hits[bin] += f32::from(u8::from(hit));
        class.ends[bin] += 1.0;
        self.ends_since_fit += 1;
        if self.ends_since_fit > self.keys.count().max(2048) {
            self.ends_since_fit = 0;
            self.classes.iter_mut().for_each(Class::fit);
        }
    }
}

impl Eviction for Lhd {
    const ABOUT: About = About::new("lhd", "Of a sample, evict the fewest expected hits per byte and time, as learned")
        .paper("Beckmann, Chen and Cidon, NSDI 2018")
        .fixed_bytes((CLASSES * size_of::<Class>()) as u32)
        .key_bytes(8)
        .ignores(&[INCOMING, MISS])
        .settings(&[Setting::int("samples", 64, 1, 4096, "Keys compared for each victim")]);

    fn new(setup: &Setup) -> Self {
        let mut class = Class { hits: [0.0; BINS], ends: [0.0; BINS], density: [0.0; BINS] };
        class.fit();
        let (keys, samples) = (Bag::new(setup.seed), setup.settings[0] as u32);
        Self { keys, classes: vec![class; CLASSES], request: 0, ends_since_fit: 0, samples }
    }

    fn inserted(&mut self, key: &Key) {
        self.request = key.request;
        self.keys.insert(key.slot, Usage { used_at: key.request, size: key.size, hits: 0 });
    }

    fn accessed(&mut self, key: &Key) {
        self.end_lifetime(key, true);
        let usage = &mut self.keys[key.slot];
        *usage = Usage { used_at: key.request, size: key.size, hits: usage.hits.saturating_add(1) };
    }

    fn resized(&mut self, key: &Key) {
        self.keys[key.slot].size = key.size;
    }

    fn removed(&mut self, key: &Key) {
        self.end_lifetime(key, false);
        self.keys.remove(key.slot);
    }

    fn victim(&mut self, _: Micros) -> Option<Slot> {
        self.keys.lowest(self.samples, |usage| {
            let density = self.classes[usage.class()].density[bin(self.request - usage.used_at)];
            f64::from(density / usage.size as f32)
        })
    }
}
