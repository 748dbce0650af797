//! A redis.conf or an INFO dump, as facts about a server. Only settings that the model uses are kept.

use evictlab_config::{SPECS, Spec, current_name, nearest, parse_bytes};
use evictlab_core::costs::Calibration;
use evictlab_protocol::conf::{self, Directive};
use evictlab_protocol::info::Info;
use evictlab_replay::Error;
use evictlab_traces::{Facts, Format, Options, Source};
use std::path::Path;

const MAX_FILES: usize = 100;
const DEFAULT_SAVE_POINTS: &str = "3600 1 300 100 60 10000";
const POLICIES: [&str; 10] = [
    "noeviction",
    "allkeys-lru",
    "allkeys-lfu",
    "allkeys-random",
    "allkeys-lrm",
    "volatile-lru",
    "volatile-lfu",
    "volatile-random",
    "volatile-lrm",
    "volatile-ttl",
];

fn text_of(path: &Path, format: Format) -> Result<String, Error> {
    Ok(Source::open(path, Options { format: Some(format), ..Options::default() })?.text()?)
}

pub fn read_calibration(path: &Path) -> Result<Calibration, Error> {
    let calibration = Calibration::parse(&text_of(path, Format::Conf)?)
        .map_err(|problem| format!("{}: {problem}", path.display()))?;
    Ok(Calibration { label: format!("{} ({})", path.display(), calibration.label), ..calibration })
}

pub fn read_info(path: &Path) -> Result<Facts, Error> {
    info_facts(&text_of(path, Format::Info)?, path)
}

pub(crate) fn info_facts(text: &str, path: &Path) -> Result<Facts, Error> {
    let mut facts = Facts::of_info(&Info::parse(text)).map_err(|error| error.in_file(path.display()))?;
    for (name, value) in &facts.settings {
        check(name, value).map_err(|problem| format!("{}: {problem}", path.display()))?;
    }
    if facts.release.is_none() {
        facts.notes.push(format!(
            "{} has no version, so the default server is assumed unless --server names one.",
            path.display()
        ));
    }
    Ok(facts)
}

/// What a conf leaves out has Redis's default, so the limit and the policy are always set.
pub fn read_conf(path: &Path) -> Result<Facts, Error> {
    conf_facts(&text_of(path, Format::Conf)?, path)
}

pub(crate) fn conf_facts(text: &str, path: &Path) -> Result<Facts, Error> {
    let mut facts = Facts::default();
    read_directives(text, path, &mut facts, &mut 0)?;
    // Redis would start with an empty file, but whoever gives one here has saved the wrong thing.
    if conf::parse(text)?.iter().all(|directive| directive.arguments.is_empty()) {
        let remedy = "give a redis.conf, with lines such as `maxmemory 1gb`, or leave out --conf";
        return Err(Error(format!("{}: it has no settings; {remedy}", path.display())));
    }
    let unused = format!(
        "{} has no setting that the model uses, so Redis's defaults apply. Check that it is the right file.",
        path.display()
    );
    facts.notes.extend(facts.settings.is_empty().then_some(unused));
    facts.settings.entry("save".into()).or_insert(DEFAULT_SAVE_POINTS.into());
    let limit = facts.settings.entry("maxmemory".into()).or_insert("0".into()).clone();
    if !facts.settings.contains_key("maxmemory-policy") {
        facts.settings.insert("maxmemory-policy".into(), "noeviction".into());
        let note = format!(
            "{} sets maxmemory but no maxmemory-policy. That means noeviction: when full, the server refuses writes.",
            path.display()
        );
        facts.notes.extend((parse_bytes(&limit) != Ok(0)).then_some(note));
    }
    Ok(facts)
}

fn read_directives(text: &str, path: &Path, facts: &mut Facts, files: &mut usize) -> Result<(), Error> {
    let directives = conf::parse(text).map_err(|error| error.in_file(path.display()))?;
    for Directive { line, name, arguments } in directives {
        let at_line = |problem: String| Error(format!("{}: line {line}: {problem}", path.display()));
        let name = current_name(&name);
        let used =
            || SPECS.iter().filter(|spec| spec.in_redis).map(|spec| spec.name).chain(["maxmemory", "maxmemory-policy"]);
        match &arguments[..] {
            [included] if name == "include" => {
                *files += 1;
                if *files > MAX_FILES {
                    return Err(at_line(format!(
                        "over {MAX_FILES} files are included; look for one that includes itself"
                    )));
                }
                let included = path.parent().unwrap_or(path).join(included);
                let text = text_of(&included, Format::Conf)
                    .map_err(|error| at_line(format!("{error}, or paste its settings here")))?;
                read_directives(&text, &included, facts, files)?;
            }
            [_, ..] if name == "save" => {
                // Lines add up, and an empty one clears them.
                let earlier = facts.settings.get("save").filter(|_| arguments != [""]).cloned();
                let points = earlier.into_iter().chain(arguments).collect::<Vec<_>>().join(" ");
                check(&name, &points).map_err(at_line)?;
                facts.settings.insert(name, points.trim().into());
            }
            [value] if used().any(|used| used == name) => {
                check(&name, value).map_err(at_line)?;
                facts.settings.insert(name, value.to_ascii_lowercase());
            }
            _ if used().any(|used| used == name) => {
                return Err(at_line(format!(
                    "{name} takes one value, so Redis would not start; write `{name} VALUE`, and any comment on a line of its own"
                )));
            }
            _ if !name.starts_with(char::is_alphabetic)
                || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) =>
            {
                return Err(at_line(
                    "this is no directive, so Redis would not start; write `name value`, or start the line with #"
                        .into(),
                ));
            }
            // Short names are all close to each other.
            _ => match nearest(&name, used()).filter(|close| close.len() > 8 && is_slip(&name, close)) {
                Some(close) => {
                    return Err(at_line(format!(
                        "{name} is not a setting, so Redis would not start; did you mean {close}?"
                    )));
                }
                None => continue,
            },
        }
    }
    Ok(())
}

/// Redis has many settings that the model does not use. None is within two letters of one that it does.
fn is_slip(name: &str, close: &str) -> bool {
    evictlab_config::distance(name, close) <= 2
}

fn check(name: &str, value: &str) -> Result<(), String> {
    match name {
        "maxmemory" => parse_bytes(value).map(drop).map_err(|problem| format!("maxmemory: {problem}")),
        // Only Redis's own names: a file that describes a server must not be able to load a plugin.
        "maxmemory-policy" if POLICIES.iter().any(|policy| policy.eq_ignore_ascii_case(value)) => Ok(()),
        "maxmemory-policy" => {
            let hint = nearest(value, POLICIES)
                .map_or(format!("write one of {}", POLICIES.join(", ")), |close| format!("did you mean {close}?"));
            Err(format!("Redis has no maxmemory-policy {value:?}; {hint}"))
        }
        _ => Spec::named(name).map_or(Ok(()), |spec| spec.check(value).map(drop)),
    }
}

/// Checks the settings that a recording carries.
pub(crate) fn check_facts(facts: &Facts) -> Result<(), String> {
    let allowed = |name: &str| {
        ["allocator", "clients", "pipeline"].contains(&name) || Spec::named(name).is_none_or(|spec| spec.in_redis)
    };
    facts.settings.iter().try_for_each(|(name, value)| {
        if allowed(name) { check(name, value) } else { Err(format!("{name} is no server setting")) }
    })
}
