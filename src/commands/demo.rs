use crate::console::{self, with_progress};
use crate::failure::Failure;
use crate::output::ResultOptions;
use evictlab_config::Setup;
use evictlab_host::{Policy, Sandbox, Selection};
use evictlab_lab::{Sweep, compare};
use evictlab_results::Results;
use evictlab_traces::Source;
use evictlab_traces::generate::{Generator, Pattern};
use std::sync::Arc;

const PLUGIN: &[u8] = include_bytes!("../../policies/examples/big-idle/big-idle.wasm");
const POLICIES: [&str; 6] = ["allkeys-lru", "allkeys-lfu", "allkeys-random", "sieve", "s3-fifo", "allkeys-density"];
const WORKLOAD: Generator = Generator {
    pattern: Pattern::Scan,
    requests: 1_000_000,
    keys: 200_000,
    skew: 0.95,
    rate: 2000,
    size: 300,
    size_spread: 1.0,
    ttl_ms: 180_000,
    phases: 5,
    seed: 1,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    output: ResultOptions,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    arguments.output.check(&[])?;
    let plugin = Policy::from_bytes(PLUGIN, Sandbox::new(&Setup::default())).map_err(Failure::Other)?;
    let detailed = arguments.output.is_detailed();
    let sweep = Sweep {
        policies: POLICIES.map(String::from).into(),
        loaded_policies: vec![Selection { label: "big-idle.wasm".into(), policy: Arc::new(plugin), volatile: false }],
        maxmemory: ["8mb", "24mb"].map(String::from).into(),
        detailed,
        with_references: detailed,
        ..Sweep::default()
    };
    let (mut source, mut results) =
        (Source::generated("demo (Zipf reads with scans and a 3-minute TTL)", WORKLOAD), Results::default());
    results.provenance.extend(detailed.then(|| crate::provenance::of_this_command(&[])).transpose()?);
    with_progress(|progress| compare(&mut source, &sweep, &mut results, progress))?;
    arguments.output.show(&results)?;
    console::say(
        "next",
        "`evictlab compare --help` for your own workload; `evictlab plugin new mine --lang rust` for your own policy.",
    );
    Ok(())
}
