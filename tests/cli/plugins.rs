//! Working plugins: every form gives the same result, and a new one builds anywhere.

use crate::support::*;
use evictlab_core::policy::Kind;
use evictlab_core::settings::Settings;
use evictlab_host::{Policy, Sandbox, built_ins, conformance};
use serde_json::Value;
use std::path::PathBuf;

fn sandbox() -> Sandbox {
    Sandbox::new(&Settings::default())
}

/// Each policy that `scripts/build-plugins` built, by its dylib.
fn built_dylibs() -> Vec<PathBuf> {
    let files = root().join("target/plugins").read_dir().expect("run scripts/test, which builds the plugins");
    files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "so")).collect()
}

fn assert_same_runs(lab: &Lab, kind: Kind, forms: &[String]) {
    let forms = forms.join(",");
    let options = match kind {
        Kind::Eviction => format!("--policy {forms}"),
        Kind::Expiry => format!("--expiry {forms} --policy allkeys-lru"),
    };
    let mut runs = lab.runs(&format!("t.evl --server redis-7.0,valkey-9.1 --maxmemory 1500kb {options}"));
    let count = runs.len() / 2;
    runs.extend(lab.runs(&format!("plain.evl --server ideal --maxmemory 200kb {options}")));
    let unlabelled = |run: &Value| {
        let mut run = run.clone();
        (run["policy"], run["expiry"]) = (Value::Null, Value::Null);
        run
    };
    for server in runs.chunks(count) {
        assert!(server.iter().all(|run| unlabelled(run) == unlabelled(&server[0])), "{forms}: {server:#?}");
        assert!(number(&server[0], "evicted_keys") + number(&server[0], "rejected_writes") > 0.0);
    }
}

fn lab() -> Lab {
    let lab = Lab::new();
    lab.ok("generate ycsb-b t.evl --requests 20000 --keys 9000 --skew 0.8 --ttl 3s");
    lab.ok("generate zipf plain.evl --requests 10000 --keys 5000");
    lab
}

#[test]
fn every_policy_gives_the_same_result_built_in_as_a_dylib_and_as_wasm() {
    let (lab, mut covered) = (lab(), 0);
    for dylib in built_dylibs() {
        let manifest = Policy::load(&dylib, sandbox()).unwrap().manifest;
        let mut forms = vec![dylib.display().to_string(), dylib.with_extension("wasm").display().to_string()];
        if built_ins().iter().any(|policy| policy.manifest == manifest) {
            forms.push(if manifest.name == "volatile-ttl" { "allkeys-ttl".into() } else { manifest.name });
            covered += 1;
        }
        assert_same_runs(&lab, manifest.kind, &forms);
    }
    assert_eq!(covered, built_ins().len());
}

#[test]
fn the_committed_example_is_what_its_source_builds() {
    let forms = ["policies/examples/big-idle/big-idle.wasm", "target/plugins/big_idle.wasm"];
    assert_same_runs(&lab(), Kind::Eviction, &forms.map(|path| root().join(path).display().to_string()));
}

#[test]
fn every_built_in_policy_conforms() {
    for policy in built_ins() {
        let result = conformance::check(policy, sandbox());
        let failure = result.findings.iter().find_map(|finding| finding.failure.as_ref());
        assert!(
            failure.is_none(),
            "{}: {:?}",
            policy.manifest.name,
            failure.map(|failure| (&failure.cause, &failure.steps))
        );
    }
}

#[test]
fn a_new_plugin_of_each_language_and_kind_builds_and_conforms() {
    let lab = lab();
    for (language, kind) in
        ["c", "rust"].into_iter().flat_map(|language| [(language, Kind::Eviction), (language, Kind::Expiry)])
    {
        let name = format!("{language}-{kind}");
        lab.shell(&format!("evictlab plugin new {name} --lang {language} --kind {kind}; make -C {name} CFLAGS='-O2 -Wall -Wextra -Werror'"));
        let forms = ["so", "wasm"].map(|form| format!("{name}/{name}.{form}"));
        forms.iter().for_each(|form| _ = lab.ok(&format!("plugin check {form}")));
        assert_same_runs(&lab, kind, &forms);
    }
    // The template never says when it is idle, and a gap of years must still not take a call for each tick.
    lab.write("gap.csv", "time,op,key,size,ttl\n0,set,a,5,900000000\n1000000000,get,b,0,\n");
    assert_eq!(counts(&lab.run("gap.csv --expiry c-expiry/c-expiry.wasm"), ["keys", "expired_keys"]), [0, 1]);
    lab.refuses("plugin new c-expiry --lang c", &["not an empty folder"]);
    lab.refuses("plugin new a;b --lang c", &["letters, digits"]);
}

#[test]
fn the_c_template_is_clock_in_every_scope_and_takes_its_setting() {
    let lab = Lab::new();
    lab.shell(
        "evictlab plugin new mine --lang c; make -C mine; evictlab generate ycsb-a t.evl --requests 9000 --ttl 1h",
    );
    let hits = |options: &str| counts(&lab.run(&format!("t.evl --max-keys 300 --policy {options}")), ["hits"]);
    assert_eq!([hits("mine/mine.wasm"), hits("volatile-mine/mine.so")], [hits("clock"); 2]);
    assert_ne!(hits("mine/mine.wasm --set mine.chances=3"), hits("clock"));
}

#[test]
fn a_missing_toolchain_comes_with_its_install_command() {
    let output = Lab::new().shell_output("evictlab plugin new mine --lang c; make -C mine CLANG=no-such-clang");
    assert!(!output.status.success() && text(&output.stderr).contains("apt install clang lld"));
}
