//! `plugin list`: prints each built-in policy's idea, paper, settings and bytes per key. The text comes from the
//! policies' own manifests.

use crate::console;
use crate::failure::Failure;
use evictlab_config::{Manifest, PolicyKind};
use std::fmt::Write;

fn describe(manifest: &Manifest) -> String {
    let Manifest { name, idea, paper, key_bytes, ghost_bytes, fixed_bytes, .. } = manifest;
    let extras = [(ghost_bytes, "per ghost"), (fixed_bytes, "fixed")].into_iter().filter(|(bytes, _)| **bytes > 0);
    let extras: String = extras.map(|(bytes, what)| format!(", {bytes} {what}")).collect();
    let paper = if paper.is_empty() { String::new() } else { format!("; {paper}") };
    let mut text = format!("  {name:<17}{idea}\n  {:<17}{key_bytes} bytes per key{extras}{paper}\n", "");
    for setting in &manifest.settings {
        _ = writeln!(
            text,
            "  {:<17}{name}.{}={} ({} to {}): {}",
            "", setting.name, setting.default, setting.min, setting.max, setting.help
        );
    }
    text
}

pub fn run() -> Result<(), Failure> {
    let of_kind = |kind| -> String {
        evictlab_host::built_ins()
            .iter()
            .map(|policy| &policy.manifest)
            .filter(|manifest| manifest.kind == kind)
            .map(describe)
            .collect()
    };
    console::print(&format!(
        "Eviction (--policy)\n{}\nExpiry (--expiry)\n{}\n\
         Bytes are charged against maxmemory, beyond the 24 bits a key that Redis already has.\n\
         Every eviction policy has a form that evicts only keys with a TTL: volatile-lru, volatile-sieve,\n\
         volatile-./mine.wasm. For the exact lru and lfu it is volatile-exact-lru and volatile-exact-lfu.\n",
        of_kind(PolicyKind::Eviction),
        of_kind(PolicyKind::Expiry)
    ))
}
