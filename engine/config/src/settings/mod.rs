//! Settings by name: one declaration serves `--set`, redis.conf, sweeps, labels and the reference page.

mod declared;

use crate::units::{format_bytes, parse_bytes, parse_duration, parse_percent};
pub use declared::{SPECS, around_the_cache, current_name};

use evictlab_sdk::Micros;
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Int {
        min: i64,
        max: i64,
    },
    /// Redis takes any count and brings it into range.
    Clamped {
        min: i64,
        max: i64,
    },
    Bytes,
    Duration,
    /// From 0% to 100%.
    Share,
    Bool,
    Choice(&'static [&'static str]),
    SavePoints,
    Text,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Int { min, max } if max >= i64::from(i32::MAX) && min >= 0 => write!(f, "a whole number from {min}"),
            Self::Int { max, .. } if max >= i64::from(i32::MAX) => write!(f, "a whole number"),
            Self::Int { min, max } | Self::Clamped { min, max } => write!(f, "a whole number from {min} to {max}"),
            Self::Bytes => write!(f, "a size"),
            Self::Duration => write!(f, "a duration"),
            Self::Share => write!(f, "a share from 0% to 100%"),
            Self::Bool => write!(f, "yes or no"),
            Self::Choice(choices) => write!(f, "one of {}", choices.join(", ")),
            Self::SavePoints => write!(f, "pairs of seconds (from 1) and changes, or nothing"),
            Self::Text => write!(f, "text"),
        }
    }
}

#[derive(Debug)]
pub struct Spec {
    pub name: &'static str,
    pub kind: Kind,
    pub default: &'static str,
    pub help: &'static str,
    /// Whether redis.conf has it.
    pub in_redis: bool,
}

/// A value in its one spelling.
pub struct Checked {
    pub text: String,
    /// Set if the value is not the one that was asked for.
    pub note: Option<String>,
}

impl Spec {
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = current_name(name);
        SPECS.iter().find(|spec| spec.name == name)
    }

    pub fn check(&self, value: &str) -> Result<Checked, String> {
        let (lower, mut note) = (value.trim().to_ascii_lowercase(), None);
        let text = match (self.kind, lower.parse::<i64>()) {
            (Kind::Int { min, max }, Ok(number)) if (min..=max).contains(&number) => number.to_string(),
            (Kind::Clamped { min, max }, Ok(number @ 0..=0x7FFF_FFFF)) => {
                let used = number.clamp(min, max);
                note =
                    (used != number).then(|| format!("{} {number} is taken as {used}, as Redis takes it.", self.name));
                used.to_string()
            }
            (Kind::Bytes, _) => format_bytes(parse_bytes(value)?),
            (Kind::Duration, _) => parse_duration(value).map(|_| lower)?,
            (Kind::Share, _) if lower == "0" => "0%".into(),
            (Kind::Share, _) if parse_percent(value).is_some_and(|share| share.is_ok_and(|it| it <= 1.0)) => {
                lower.replace(' ', "")
            }
            (Kind::Bool, _) if lower == "yes" || lower == "no" => lower,
            (Kind::Choice(choices), _) if choices.contains(&lower.as_str()) => lower,
            (Kind::SavePoints, _) if are_save_points(lower.trim_matches('"')) => {
                lower.trim_matches('"').split_whitespace().collect::<Vec<_>>().join(" ")
            }
            (Kind::Text, _) => value.trim().to_owned(),
            (kind, _) => return Err(format!("{} cannot be {value:?}; it must be {kind}", self.name)),
        };
        Ok(Checked { text, note })
    }
}

fn are_save_points(text: &str) -> bool {
    let numbers: Vec<_> = text.split_whitespace().map(|word| word.parse::<u32>().ok()).collect();
    numbers.chunks(2).all(|pair| matches!(pair, [Some(1..), Some(_)]))
}

/// Checked values, by name. The getters take declared names, and fall back to the default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(pub BTreeMap<String, String>);

impl Settings {
    /// Those of a server's settings that are declared and valid.
    pub fn known(values: &BTreeMap<String, String>) -> Self {
        let known =
            |(name, value): (&String, &String)| Some((name.clone(), Spec::named(name)?.check(value).ok()?.text));
        Self(values.iter().filter_map(known).collect())
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or_else(|| Spec::named(name).expect("a declared setting").default, String::as_str)
    }

    pub fn int(&self, name: &str) -> i64 {
        self.text(name).parse().expect("a checked number")
    }

    pub fn bytes(&self, name: &str) -> u64 {
        parse_bytes(self.text(name)).expect("a checked size")
    }

    pub fn duration(&self, name: &str) -> Micros {
        parse_duration(self.text(name)).expect("a checked duration")
    }

    pub fn share(&self, name: &str) -> f64 {
        parse_percent(self.text(name)).and_then(Result::ok).expect("a checked share")
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == "yes"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_passes_its_own_check() {
        for spec in SPECS {
            assert_eq!(spec.check(spec.default).unwrap().text, spec.default);
        }
    }

    #[test]
    fn hz_is_clamped_but_effort_is_refused() {
        let hz = Spec::named("HZ").unwrap().check("1000").unwrap();
        assert_eq!((hz.text.as_str(), hz.note.is_some()), ("500", true));
        assert!(Spec::named("active-expire-effort").unwrap().check("11").is_err());
    }
}
