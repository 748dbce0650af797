//! Samples, and sweeps that do not fit in memory.

use crate::support::*;

#[test]
fn a_sample_is_within_its_stated_error_and_scales_memory_and_dead_keys() {
    let lab = Lab::new();
    lab.ok("generate zipf t.evl --requests 1500000 --keys 500000 --rate 10000 --ttl 40s --size-spread 0.5");
    let options = "t.evl --policy allkeys-lru --maxmemory 15mb,0";
    for (whole, sampled) in lab.runs(options).iter().zip(&lab.runs(&format!("{options} --sample 6%"))) {
        assert_eq!(
            counts(sampled, ["sample.one_in", "requests", "maxmemory"]),
            [16, 1_500_000, number(whole, "maxmemory") as u64]
        );
        assert_near(
            number(sampled, "hit_ratio"),
            number(whole, "hit_ratio"),
            number(sampled, "sample.hit_ratio_error").min(0.02),
        );
        assert_near(number(sampled, "used_memory") / number(whole, "used_memory"), 1.0, 0.06);
        assert_near(number(sampled, "stale_keys_mean") / number(whole, "stale_keys_mean"), 1.0, 0.3);
        assert!(sampled["cpu_seconds"].is_null());
    }
    assert!(lab.notes(&format!("{options} --sample 0.5%")).contains("sample is too small"));
    lab.refuses("compare t.evl --sample 5", &["1%"]);
    lab.refuses("compare t.evl --sample 1% --set shards=3", &["leave out --sample"]);
}

#[test]
fn a_sweep_takes_the_passes_that_fit_or_says_beforehand_that_none_does() {
    let lab = Lab::new();
    lab.ok("generate zipf t.evl --requests 200000 --keys 200000 --skew 0.5");
    let sweep = "compare t.evl --policy lru,sieve,fifo --max-keys 50000,100000 --json";
    let tight = lab.ok(&format!("{sweep} --max-ram 160mb"));
    assert!(
        text(&tight.stderr).contains("6 runs take 3 passes") && tight.stdout == lab.ok(sweep).stdout,
        "{}",
        text(&tight.stderr)
    );
    lab.refuses(&format!("{sweep} --max-ram 135mb"), &["t.evl", "one run needs", "--sample"]);
    let piped = lab.shell_output("evictlab generate zipf - | evictlab compare - --max-keys 50000 --max-ram 4mb");
    assert!(piped.status.code() == Some(2) && text(&piped.stderr).contains("save the trace to a file"));
}

#[test]
fn the_largest_sweep_of_wasm_plugins_runs_from_a_pipe() {
    let lab = Lab::new();
    lab.shell("for kind in eviction expiry; do evictlab plugin new $kind --lang c --kind $kind; make -C $kind; done");
    lab.shell(
        "evictlab generate zipf - --requests 10 | evictlab compare - --max-keys $(seq -s, 100) --seed $(seq -s, 100) \
         --policy eviction/eviction.wasm --expiry expiry/expiry.wasm --json > r.json",
    );
    let results: serde_json::Value = serde_json::from_slice(&lab.read("r.json")).unwrap();
    assert_eq!(results["runs"].as_array().unwrap().len(), 10_000);
}

#[test]
fn completions_know_the_commands_and_their_options() {
    let script = text(&Lab::new().ok("completions bash").stdout);
    assert!(script.contains("--target-hit-ratio") && script.contains("--slurm"));
}
