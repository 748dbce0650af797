//! `generate`: writes a synthetic workload to a file, for trying policies without a real trace. A pattern chooses the
//! kind of traffic, and the other options its size, skew and rate.

use super::convert::Output;
use super::options::Budget;
use crate::failure::Failure;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use evictlab::{Pattern, Workload};
use evictlab_config::{parse_bytes, parse_duration};
use evictlab_lab::shape::pattern_named;
use evictlab_traces::generate::PATTERNS;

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
struct Shape {
    #[arg(long, default_value_t = evictlab::Shape::default().requests)]
    requests: u64,
    /// Distinct keys, besides those that scans and inserts add
    #[arg(long, default_value_t = evictlab::Shape::default().keys)]
    keys: u64,
    /// Zipf's exponent; 0 is uniform
    #[arg(long, default_value_t = evictlab::Shape::default().skew)]
    skew: f64,
    /// Requests a second
    #[arg(long, default_value_t = evictlab::Shape::default().rate)]
    rate: u64,
    /// The median value's bytes
    #[arg(long, default_value_t = evictlab::Shape::default().size, value_parser = parse_bytes)]
    size: u64,
    /// The standard deviation of a size's logarithm; 0 makes all equal
    #[arg(long, default_value_t = evictlab::Shape::default().size_spread)]
    size_spread: f64,
    /// Every key's TTL, such as 90s [default: 60s for sessions, mass-expiry and breakdown, otherwise none]
    #[arg(long, value_parser = parse_duration)]
    ttl: Option<u64>,
    /// How many scans or shifts there are
    #[arg(long, default_value_t = evictlab::Shape::default().phases)]
    phases: u64,
    #[arg(long, default_value_t = evictlab::Shape::default().seed)]
    seed: u64,
}

fn pattern() -> impl TypedValueParser<Value = Pattern> {
    let names = PossibleValuesParser::new(PATTERNS.map(|(_, name, help)| PossibleValue::new(name).help(help)));
    names.try_map(|typed| pattern_named(&typed))
}

pub fn run(Arguments { pattern, output, shape, budget }: &Arguments) -> Result<(), Failure> {
    budget.enforce();
    let &Shape { requests, keys, skew, rate, size, size_spread, ttl, phases, seed } = shape;
    let shape = evictlab::Shape { requests, keys, skew, rate, size, size_spread, ttl, phases, seed };
    output.write(Workload::generated("the generated workload", *pattern, &shape)?.source, false, &[])
}
