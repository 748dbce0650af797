//! Reading one data file from end to end, to load it or only to check it.

use super::files::at;
use crate::commands::Registry;
use evictlab_workloads::readers::rdb::{Bytes, Contents, StoredKey, is_snapshot};
use evictlab_workloads::resp::{self, Words};
use std::fs::File;
use std::io::{self, BufRead, ErrorKind};
use std::path::Path;

const LONGEST_HEADER: u64 = 1024;

/// An error is the cause alone; the file and the offset are added.
pub trait Visitor {
    fn key(&mut self, key: StoredKey) -> Result<(), String>;
    /// A transaction's commands come only once its EXEC has been read, and without that and MULTI.
    fn command(&mut self, words: &Words) -> Result<(), String>;
}

/// What follows the file's last whole command or transaction.
pub struct Tail {
    /// Where that ends.
    pub start: u64,
    /// The offset and the cause of the damage. `None` if the file only ends too soon.
    pub damage: Option<(u64, String)>,
}

impl Tail {
    pub fn describe(&self, path: &Path) -> String {
        let cut = (self.start, "the last command or transaction is cut short".into());
        let (offset, problem) = self.damage.clone().unwrap_or(cut);
        format!("{}: offset {offset}: {problem}", path.display())
    }
}

fn open(path: &Path) -> Result<Bytes, String> {
    Ok(Bytes::new(Box::new(File::open(path).map_err(at(path))?)))
}

fn read_keys(bytes: &mut Bytes, path: &Path, visitor: &mut impl Visitor) -> Result<(), String> {
    let in_file = |error: evictlab_workloads::Error| error.in_file(path.display()).to_string();
    let mut contents = Contents::open(bytes).map_err(in_file)?;
    while let Some(key) = contents.next_key().map_err(in_file)? {
        let offset = key.offset;
        visitor.key(key).map_err(|problem| format!("{}: offset {offset}: {problem}", path.display()))?;
    }
    Ok(())
}

fn no_snapshot(path: &Path) -> String {
    format!("{}: offset 0: this is no RDB file; restore it, or move it away", path.display())
}

pub fn scan_snapshot(path: &Path, visitor: &mut impl Visitor) -> Result<(), String> {
    let mut bytes = open(path)?;
    if !is_snapshot(bytes.fill_buf().map_err(at(path))?) {
        return Err(no_snapshot(path));
    }
    read_keys(&mut bytes, path, visitor)
}

/// Returns false at the end of the file, and leaves `words` empty for an annotation.
fn read_record(bytes: &mut impl BufRead, line: &mut Vec<u8>, words: &mut Words) -> io::Result<bool> {
    let no_command = || io::Error::new(ErrorKind::InvalidData, "a command should start here");
    words.clear();
    match bytes.fill_buf()?.first() {
        None => Ok(false),
        Some(b'#') => resp::read_line(bytes, line, LONGEST_HEADER),
        Some(b'*') => {
            resp::read_line(bytes, line, LONGEST_HEADER)?;
            resp::read_command(bytes, line, words)?;
            if words.is_empty() { Err(no_command()) } else { Ok(true) }
        }
        Some(_) => Err(no_command()),
    }
}

/// A damaged length makes the rest of the file look like one word that was cut short. But then whole commands run
/// up to its end, or a good way, which they hardly do in a value.
fn holds_commands(word: &[u8]) -> bool {
    const MOST_TRIES: usize = 100;
    const CONVINCING_COMMANDS: usize = 8;
    let starts = word.windows(3).enumerate().filter(|(_, bytes)| bytes == b"\r\n*").map(|(index, _)| index + 2);
    starts.take(MOST_TRIES).any(|start| {
        let (mut rest, mut line, mut words) = (&word[start..], Vec::new(), Words::default());
        (0..CONVINCING_COMMANDS).all(|_| read_record(&mut rest, &mut line, &mut words).is_ok())
    })
}

/// A transaction without its EXEC was cut short, unless that EXEC was damaged into something else.
fn unfinished(queued: &[(u64, Words)], start: u64) -> Tail {
    let registry = Registry::new();
    let stranger = queued.iter().find(|(_, words)| words.len() == 1 && !registry.is_logged(words));
    Tail {
        start,
        damage: stranger.map(|(offset, _)| (*offset, "this is no command, and may be a damaged EXEC".into())),
    }
}

/// Returns the tail, if there is one.
pub fn scan_aof(path: &Path, visitor: &mut impl Visitor) -> Result<Option<Tail>, String> {
    let mut bytes = open(path)?;
    if is_snapshot(bytes.fill_buf().map_err(at(path))?) {
        read_keys(&mut bytes, path, visitor)?;
    } else if path.extension().is_some_and(|extension| extension == "rdb") {
        return Err(no_snapshot(path));
    }
    let (mut line, mut words, mut start) = (Vec::new(), Words::default(), 0);
    let mut transaction: Option<Vec<(u64, Words)>> = None;
    loop {
        let offset = bytes.offset();
        start = if transaction.is_none() { offset } else { start };
        let damaged = |problem: String| Ok(Some(Tail { start, damage: Some((offset, problem)) }));
        match read_record(&mut bytes, &mut line, &mut words) {
            Ok(true) => {}
            Ok(false) => return Ok(transaction.map(|queued| unfinished(&queued, start))),
            Err(error)
                if error.kind() == ErrorKind::UnexpectedEof && words.iter().last().is_some_and(holds_commands) =>
            {
                return damaged("a length runs past the end of the file, over what look like later commands".into());
            }
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                return Ok(Some(unfinished(&transaction.unwrap_or_default(), start)));
            }
            Err(error) if error.kind() == ErrorKind::InvalidData => return damaged(error.to_string()),
            Err(error) => return Err(at(path)(error)),
        }
        let mut run = |offset: u64, words: &Words| {
            visitor.command(words).map_err(|problem| format!("{}: offset {offset}: {problem}", path.display()))
        };
        let is = |name: &str| words.get(0).is_some_and(|word| word.eq_ignore_ascii_case(name.as_bytes()));
        match &mut transaction {
            _ if words.is_empty() => {}
            None if is("multi") => transaction = Some(Vec::new()),
            Some(_) if is("multi") => return damaged("a MULTI stands inside another".into()),
            None if is("exec") => return damaged("an EXEC stands without its MULTI".into()),
            Some(_) if is("exec") => transaction.take().iter().flatten().try_for_each(|it| run(it.0, &it.1))?,
            Some(queued) => queued.push((offset, words.clone())),
            None => run(offset, &words)?,
        }
    }
}
