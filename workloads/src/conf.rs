//! redis.conf. No error here repeats a value, since it may be a password.

use crate::Error;
use crate::words::Words;

/// Enough of Redis's directives to know a conf by.
const COMMON: [&str; 12] = [
    "maxmemory",
    "maxmemory-policy",
    "save",
    "appendonly",
    "port",
    "bind",
    "dir",
    "databases",
    "requirepass",
    "user",
    "hz",
    "include",
];

pub(crate) fn recognises(lines: &[&[u8]]) -> bool {
    let is_directive = |line: &&[u8]| {
        let mut words = line.split(u8::is_ascii_whitespace);
        words.next().is_some_and(|first| COMMON.iter().any(|name| first.eq_ignore_ascii_case(name.as_bytes())))
            && words.next().is_some()
    };
    // The stock file has hundreds of comment lines before its first directive.
    lines.iter().filter(|line| !line.starts_with(b"#")).take(50).any(is_directive)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    pub line: u64,
    /// In lower case.
    pub name: String,
    pub arguments: Vec<String>,
}

pub fn parse(text: &str) -> Result<Vec<Directive>, Error> {
    let (mut directives, mut words) = (Vec::new(), Words::default());
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') || line.starts_with("```") {
            continue;
        }
        words
            .split(line.as_bytes())
            .ok_or_else(|| Error::at_line(number, "a quote is not closed, so Redis would not start; close it"))?;
        let mut words = words.iter().map(|word| String::from_utf8_lossy(word).into_owned());
        directives.extend(words.next().map(|name| Directive {
            line: number,
            name: name.to_lowercase(),
            arguments: words.collect(),
        }));
    }
    Ok(directives)
}
