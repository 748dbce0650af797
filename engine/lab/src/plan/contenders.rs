//! The set-ups that a plan tries, and which of them it may recommend.

use evictlab_config::PolicyKind;
use evictlab_core::Family;
use evictlab_host::{Form, Sandbox, select};
use evictlab_replay::Error;
use evictlab_replay::run::Spec;
use evictlab_results::Role;

/// A policy's name without its scope, and a setting that often helps it. Earlier ones win ties.
const OF_REDIS: [(&str, Option<(&str, &str)>); 8] = [
    ("lru", None),
    ("lfu", None),
    ("random", None),
    ("lrm", None),
    ("ttl", None),
    ("lru", Some(("maxmemory-samples", "10"))),
    ("lfu", Some(("maxmemory-samples", "10"))),
    ("lfu", Some(("lfu-decay-time", "10"))),
];
/// In a shorter trace, a decay every ten minutes looks like none.
pub(super) const SECONDS_TO_TEST_DECAY: f64 = 1200.0;
const AS_PLUGINS: [&str; 3] = ["s3-fifo", "w-tinylfu", "density"];
const TEXTBOOK: [&str; 5] = ["lru", "sieve", "s3-fifo", "arc", "w-tinylfu"];

/// Whether a policy of this name never evicts a key that has no TTL.
pub(super) fn protects(policy: &str) -> bool {
    let policy = policy.to_ascii_lowercase();
    policy == "noeviction" || policy.starts_with("volatile-")
}

/// Whether this set-up never evicts a key that has no TTL.
pub(super) fn is_protective(spec: &Spec) -> bool {
    spec.eviction.volatile || spec.eviction.policy.manifest.passive
}

/// Whether the server that the spec names can be configured so.
pub(super) fn is_native(spec: &Spec) -> bool {
    let (policy, family) = (&spec.eviction.policy, spec.profile.family);
    let bare = policy.manifest.name.strip_prefix("allkeys-").unwrap_or_default();
    let has_policy = match &*policy.manifest.name {
        "noeviction" => !spec.eviction.volatile,
        "volatile-ttl" => spec.eviction.volatile,
        _ => ["lru", "lfu", "random"].contains(&bare) || (bare == "lrm" && family == Family::Redis8),
    };
    let has_expiry = spec.expiry.policy.manifest.name == "redis" && spec.expiry.policy.form() == Form::BuiltIn;
    family == Family::Ideal || (has_policy && has_expiry && policy.form() == Form::BuiltIn)
}

/// What a set-up could be in a plan for a server whose present policy `is_protective`.
pub(super) fn role(spec: &Spec, is_protective: bool) -> Role {
    match () {
        () if !is_native(spec) => Role::Plugin,
        () if is_protective && !self::is_protective(spec) => Role::Unprotected,
        () => Role::Rival,
    }
}

pub(super) fn with_policy(base: &Spec, name: &str) -> Result<Spec, Error> {
    Ok(Spec { eviction: select(name, PolicyKind::Eviction, Sandbox::new(&base.settings))?, ..base.clone() })
}

/// What to try when no policy is named. Settings that are `fixed` stay as they are.
pub(super) fn usual(
    base: &Spec,
    present: Option<&str>,
    has_ttls: bool,
    fixed: impl Fn(&str) -> bool,
) -> Result<Vec<Spec>, Error> {
    if base.profile.is_ideal() {
        return TEXTBOOK.iter().map(|name| with_policy(base, name)).collect();
    }
    let is_protective = present.is_some_and(protects);
    // Without TTLs, every protective policy can only hold all keys.
    let scope = if is_protective && has_ttls { "volatile" } else { "allkeys" };
    let mut specs: Vec<_> = present.map(|name| with_policy(base, name)).into_iter().collect::<Result<_, _>>()?;
    let scoped = OF_REDIS.into_iter().map(|(name, setting)| (format!("{scope}-{name}"), setting));
    let unscoped = ["allkeys-lru", "allkeys-lfu"].map(|name| (name.to_owned(), None));
    for (name, setting) in scoped.chain(unscoped).filter(|(_, setting)| !setting.is_some_and(|(name, _)| fixed(name))) {
        let mut spec = with_policy(base, &name)?;
        spec.settings.0.extend(setting.map(|(name, value)| (name.into(), value.into())));
        let is_known = |other: &Spec| other.eviction.label == name && other.settings == spec.settings;
        if is_native(&spec) && !specs.iter().any(is_known) {
            specs.push(spec);
        }
    }
    for name in AS_PLUGINS.into_iter().filter(|_| has_ttls || !is_protective) {
        let has_prefix = scope == "volatile" || name == "density";
        specs.push(with_policy(base, &if has_prefix { format!("{scope}-{name}") } else { name.into() })?);
    }
    Ok(specs)
}

/// The server's own persistence, and then ever safer forms of it.
pub(super) fn safer_persistence(base: &Spec) -> Vec<Spec> {
    let syncing = |when: &str| {
        let mut spec = base.clone();
        spec.settings
            .0
            .extend([("appendonly", "yes"), ("appendfsync", when)].map(|(name, it)| (name.into(), it.into())));
        spec.settings.0.retain(|name, value| name != "appendfsync" || value != "everysec");
        spec.settings.0.remove("no-appendfsync-on-rewrite");
        spec
    };
    vec![base.clone(), syncing("everysec"), syncing("always")]
}
