//! The command and the hashes that let others get the same results.

use crate::failure::Failure;
use evictlab::NamedFile;
use evictlab_results::{Input, Provenance};

/// For a POSIX shell.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./,=%:+".contains(it));
    let quote = |word: &'a str| match word {
        _ if is_plain(word) && !word.is_empty() => word.into(),
        _ => shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default(),
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

pub fn of<'a>(arguments: impl IntoIterator<Item = &'a str>, mut inputs: Vec<Input>) -> Provenance {
    inputs.sort();
    inputs.dedup();
    let command = crate::console::without_logins(&quoted(["evictlab"].into_iter().chain(arguments)));
    Provenance { command, version: env!("CARGO_PKG_VERSION").into(), inputs }
}

pub fn of_this_command(files: &[NamedFile]) -> Result<Provenance, Failure> {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    Ok(of(arguments.iter().map(String::as_str), evictlab_lab::hashes_of(files)?))
}
