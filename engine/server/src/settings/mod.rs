//! The server's settings: checking them, and the typed form that each command needs.

mod declared;
mod foreign;
mod startup;

pub use declared::{Access, all, named, reference};
pub use startup::Startup;

use crate::commands::keyword;
use evictlab_config::{Kind, Settings, Spec, format_bytes, parse_bytes};
use evictlab_core::persistence::Rules;
use evictlab_core::{Config, Limit, Profile};
use std::path::Path;

const DEFAULT_SAVE_POINTS: &str = "3600 1 300 100 60 10000";

pub fn defaults() -> Settings {
    let mut settings = Settings(all().map(|(_, spec)| (spec.name.into(), spec.default.into())).collect());
    settings.0.insert("save".into(), DEFAULT_SAVE_POINTS.into());
    settings
}

/// The value in its one spelling. `old` is the setting's present one.
pub fn check(spec: &Spec, value: &str, old: &str) -> Result<String, String> {
    let (name, checked) = (spec.name, spec.check(value)?.text);
    let require = |holds: bool, wanted: &str| holds.then(|| checked.clone()).ok_or(format!("{name} must be {wanted}"));
    let size = parse_bytes(&checked).unwrap_or(0);
    match name {
        "requirepass" if value.contains(char::REPLACEMENT_CHARACTER) => require(false, "UTF-8 text"),
        "requirepass" => Ok(value.into()),
        "dbfilename" | "appenddirname" | "appendfilename" => {
            let is_name = !["", ".", ".."].contains(&checked.as_str()) && !checked.contains(['/', '\\', '\0', '\n']);
            require(is_name, "a name, not a path; `dir` gives the folder")
        }
        "dir" => match Path::new(&checked).canonicalize() {
            Ok(path) if path.is_dir() => Ok(path.to_string_lossy().into()),
            _ => Err(format!("dir cannot be {checked:?}, which is no folder; create it first")),
        },
        "unixsocketperm" => require(!checked.contains(['8', '9']), "an octal number such as 770"),
        "proto-max-bulk-len" => require((1 << 20..=2 << 30).contains(&size), "from 1mb to 2gb"),
        "client-query-buffer-limit" => require(size >= 1 << 20, "at least 1mb"),
        "maxmemory-samples" => require(checked.parse().is_ok_and(|samples: u32| samples <= 64), "from 1 to 64"),
        "client-output-buffer-limit" => Ok(OutputLimit::parse(&checked)?.map_or(old.into(), |limit| {
            format!("normal {} {} {}", format_bytes(limit.hard), format_bytes(limit.soft), limit.soft_seconds)
        })),
        "shutdown-on-sigterm" | "shutdown-on-sigint" => {
            let words = checked.to_lowercase();
            let is_valid = words == "default" || Shutdown::parse(words.split_whitespace()).is_some();
            require(is_valid && !words.is_empty(), "default, or some of save or nosave, now and force").map(|_| words)
        }
        _ => Ok(checked),
    }
}

/// As CONFIG GET shows it: sizes are plain numbers.
pub fn shown(spec: &Spec, settings: &Settings) -> String {
    match (spec.kind, spec.name) {
        (Kind::Bytes, name) => settings.bytes(name).to_string(),
        (_, "client-output-buffer-limit") => {
            let OutputLimit { hard, soft, soft_seconds } = Limits::new(settings).output;
            format!("normal {hard} {soft} {soft_seconds}")
        }
        (_, name) => settings.text(name).into(),
    }
}

/// `SHUTDOWN`'s options.
#[derive(Clone, Copy, Default)]
pub struct Shutdown {
    /// `None` saves if there are save points.
    pub save: Option<bool>,
    pub despite_errors: bool,
}

impl Shutdown {
    pub fn parse(words: impl Iterator<Item = impl AsRef<[u8]>>) -> Option<Self> {
        let mut options = Self::default();
        for word in words {
            match &keyword(word.as_ref())[..] {
                b"save" if options.save != Some(false) => options.save = Some(true),
                b"nosave" if options.save != Some(true) => options.save = Some(false),
                b"force" => options.despite_errors = true,
                // There are no replicas to wait for.
                b"now" => {}
                _ => return None,
            }
        }
        Some(options)
    }
}

/// Bytes, where 0 is no limit.
#[derive(Clone, Copy, Default)]
pub struct OutputLimit {
    pub hard: u64,
    pub soft: u64,
    pub soft_seconds: u64,
}

impl OutputLimit {
    /// The limit of the class `normal`, if the text has one. There are no clients of Redis's other classes.
    fn parse(text: &str) -> Result<Option<Self>, String> {
        let wanted = || "client-output-buffer-limit must be a class, two sizes and seconds, as in `normal 1gb 0 0`";
        let (words, mut normal) = (text.split_whitespace().collect::<Vec<_>>(), None);
        for group in words.chunks(4) {
            let [class @ ("normal" | "replica" | "slave" | "pubsub"), hard, soft, seconds] = *group else {
                return Err(wanted().into());
            };
            let soft_seconds = seconds.parse::<u32>().map_err(|_| wanted())?.into();
            let limit = Self { hard: parse_bytes(hard)?, soft: parse_bytes(soft)?, soft_seconds };
            normal = if class == "normal" { Some(limit) } else { normal };
        }
        Ok(normal)
    }
}

pub struct Limits {
    pub password: Option<String>,
    pub databases: u16,
    pub maxmemory: u64,
    pub longest_string: usize,
    pub query_bytes: usize,
    pub output: OutputLimit,
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        Self {
            password: Some(settings.text("requirepass").to_owned()).filter(|password| !password.is_empty()),
            databases: settings.int("databases") as u16,
            maxmemory: settings.bytes("maxmemory"),
            longest_string: settings.bytes("proto-max-bulk-len") as usize,
            query_bytes: settings.bytes("client-query-buffer-limit") as usize,
            output: OutputLimit::parse(settings.text("client-output-buffer-limit")).ok().flatten().unwrap_or_default(),
        }
    }
}

/// The core as a replay of these settings would have it, but for its model of the disk: here the disk is real.
pub fn core_config(settings: &Settings, seed: u64) -> Result<Config, String> {
    let limit = Some(settings.bytes("maxmemory")).filter(|&bytes| bytes > 0).map_or(Limit::None, Limit::Bytes);
    let mut config = Config::new(Profile::DEFAULT, limit, settings, seed)?;
    config.persistence = Rules::new(&Settings::default());
    Ok(config)
}
