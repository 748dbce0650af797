use super::convert::Output;
use super::options::Budget;
use crate::failure::Failure;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use evictlab_config::{parse_bytes, parse_duration};
use evictlab_traces::generate::{Generator, PATTERNS, Pattern};
use evictlab_traces::{Request, Source};

const MOST: u64 = 1_000_000_000_000;
const DEFAULT_TTL_MS: u64 = 60_000;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  evictlab generate zipf trace.csv.zst --requests 5000000 --keys 500000 --skew 0.8 --ttl 5m"
)]
pub struct Arguments {
    #[arg(value_name = "NAME", value_parser = pattern())]
    pattern: Pattern,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    budget: Budget,
}

#[derive(clap::Args)]
pub struct Shape {
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u64).range(1..=MOST))]
    requests: u64,
    /// Distinct keys, besides those that scans and inserts add
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u64).range(1..=MOST))]
    keys: u64,
    /// Zipf's exponent; 0 is uniform
    #[arg(long, default_value_t = 0.99, value_parser = modest)]
    skew: f64,
    /// Requests a second
    #[arg(long, default_value_t = 2000, value_parser = value_parser!(u64).range(1..=MOST))]
    rate: u64,
    /// The median value's bytes
    #[arg(long, default_value = "256", value_parser = size)]
    size: u32,
    /// The standard deviation of a size's logarithm; 0 makes all equal
    #[arg(long, default_value_t = 1.0, value_parser = modest)]
    size_spread: f64,
    /// Every key's TTL, such as 90s [default: 60s for sessions, mass-expiry and breakdown, otherwise none]
    #[arg(long, value_parser = parse_duration)]
    ttl: Option<u64>,
    /// How many scans or shifts there are
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=1_000_000))]
    phases: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn pattern() -> impl TypedValueParser<Value = Pattern> {
    let names = PossibleValuesParser::new(PATTERNS.map(|(_, name, help)| PossibleValue::new(name).help(help)));
    names.try_map(|typed| pattern_named(&typed))
}

pub fn pattern_named(typed: &str) -> Result<Pattern, String> {
    let found = PATTERNS.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(typed)).map(|(pattern, ..)| *pattern);
    found
        .ok_or_else(|| format!("there is no such workload; there are {}", PATTERNS.map(|(_, name, _)| name).join(", ")))
}

fn modest(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=10.0).contains(number)).ok_or("write a number from 0 to 10")
}

fn size(text: &str) -> Result<u32, String> {
    u32::try_from(parse_bytes(text)?)
        .ok()
        .filter(|size| (1..=512 << 20).contains(size))
        .ok_or("write a size from 1 to 512mb".into())
}

impl Shape {
    pub fn generator(&self, pattern: Pattern) -> Generator {
        let &Self { requests, keys, skew, rate, size, size_spread, ttl, phases, seed } = self;
        let default_ttl = if matches!(pattern, Pattern::Sessions | Pattern::MassExpiry | Pattern::Breakdown) {
            DEFAULT_TTL_MS
        } else {
            0
        };
        let ttl_ms = ttl.map_or(default_ttl, |ttl| ttl.div_ceil(1000).min(Request::MAX_TTL));
        Generator { pattern, requests, keys, skew, rate, size, size_spread, ttl_ms, phases, seed }
    }
}

pub fn run(Arguments { pattern, output, shape, budget }: &Arguments) -> Result<(), Failure> {
    budget.enforce();
    output.write(Source::generated("the generated workload", shape.generator(*pattern)), false, &[])
}
