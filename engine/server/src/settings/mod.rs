//! The live server's side of the schema: its defaults, what only it can check, and how CONFIG shows a value.

mod foreign;
mod startup;

pub use startup::Startup;

use evictlab_config::{Access, DEFAULT_SAVE_POINTS, Kind, OutputLimit, SCHEMA, Setup, Spec, parse_bytes};
use evictlab_core::persistence::Rules;
use evictlab_core::{Config, Limit, Profile};
use std::path::Path;

/// Clients wait while a plugin runs, so it gets less time than in a replay.
const PLUGIN_TIME_LIMIT: &str = "1s";

pub fn all() -> impl Iterator<Item = &'static Spec> {
    Spec::all().filter(|spec| spec.reach.live.is_some())
}

pub fn named(name: &str) -> Option<&'static Spec> {
    Spec::named(name).filter(|spec| spec.reach.live.is_some())
}

pub fn defaults() -> Setup {
    let mut settings = Setup::default();
    settings.derive(&SCHEMA.save, DEFAULT_SAVE_POINTS);
    settings.derive(&SCHEMA.plugin_time_limit, PLUGIN_TIME_LIMIT);
    settings
}

/// The settings that a replay lacks, as a Markdown table.
pub fn reference() -> String {
    let row = |spec: &Spec| {
        let default = if spec.default.is_empty() { String::new() } else { format!("`{}`", spec.default) };
        let mark = if spec.reach.live == Some(Access::AtStart) { " †" } else { "" };
        format!("| `{}`{mark} | {default} | {} |\n", spec.name, spec.help)
    };
    let rows: String = all().filter(|spec| !spec.reach.in_replay).map(row).collect();
    format!("| Setting | Default | Meaning |\n|---|---|---|\n{rows}")
}

/// The value in its one spelling, if this server can take it.
pub fn check(spec: &Spec, value: &str, present: &Setup) -> Result<String, String> {
    // Limits for Redis's other classes of clients change nothing here.
    if matches!(spec.kind, Kind::OutputLimit) && OutputLimit::parse(value)?.is_none() {
        return Ok(present.text(spec).into());
    }
    let checked = spec.check(value)?.text;
    let max_samples = Profile::DEFAULT.max_samples.filter(|_| spec.name == SCHEMA.maxmemory_samples.name);
    if let Some(max) = max_samples.filter(|&max| checked.parse().is_ok_and(|samples: u64| samples > max)) {
        return Err(format!("{} must be from 1 to {max}", spec.name));
    }
    if spec.name != SCHEMA.dir.name {
        return Ok(checked);
    }
    match Path::new(&checked).canonicalize() {
        Ok(path) if path.is_dir() => Ok(path.to_string_lossy().into()),
        _ => Err(format!("dir cannot be {checked:?}, which is no folder; create it first")),
    }
}

/// As CONFIG GET shows it: sizes are plain numbers.
pub fn shown(spec: &Spec, settings: &Setup) -> String {
    let text = settings.text(spec);
    match spec.kind {
        Kind::Bytes | Kind::BytesWithin(..) => parse_bytes(text).unwrap_or(0).to_string(),
        Kind::OutputLimit => {
            let OutputLimit { hard, soft, soft_seconds } = settings.client_output_buffer_limit;
            format!("normal {hard} {soft} {soft_seconds}")
        }
        _ => text.into(),
    }
}

/// The core as a replay of these settings would have it, but for its model of the disk: here the disk is real.
pub fn core_config(settings: &Setup, seed: u64) -> Result<Config, String> {
    let mut config = Config::new(Profile::DEFAULT, Limit::of_maxmemory(settings.maxmemory), settings, seed)?;
    config.persistence = Rules::new(&Setup::default());
    Ok(config)
}
