//! Reading one data file from end to end, to load it or only to check it.
//!
//! A file is a snapshot, AOF commands, or a snapshot followed by commands. Each key and command goes to a `Visitor`. A
//! *tail* is the end of an AOF that is cut short or damaged.

use super::files::at;
use evictlab_protocol::aof::{Record, Records, Tail, is_named};
use evictlab_protocol::rdb::{Bytes, Contents, StoredKey, is_snapshot};
use evictlab_protocol::resp::Words;
use std::fs::File;
use std::io::BufRead;
use std::path::Path;

/// An error is the cause alone; the file and the offset are added.
pub trait Visitor {
    fn key(&mut self, key: StoredKey) -> Result<(), String>;
    /// A transaction's commands come only once its EXEC has been read, and without that and MULTI.
    fn command(&mut self, words: &Words) -> Result<(), String>;
}

/// The file, the offset and what is wrong there.
pub fn describe(tail: &Tail, path: &Path) -> String {
    let cut = (tail.start, "the last command or transaction is cut short".into());
    let (offset, problem) = tail.damage.clone().unwrap_or(cut);
    format!("{}: offset {offset}: {problem}", path.display())
}

fn open(path: &Path) -> Result<Bytes, String> {
    Ok(Bytes::new(Box::new(File::open(path).map_err(at(path))?)))
}

fn read_keys(bytes: &mut Bytes, path: &Path, visitor: &mut impl Visitor) -> Result<(), String> {
    let in_file = |error: evictlab_traces::Error| error.in_file(path.display()).to_string();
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

/// Returns the tail, if there is one.
pub fn scan_aof(path: &Path, visitor: &mut impl Visitor) -> Result<Option<Tail>, String> {
    let mut bytes = open(path)?;
    if is_snapshot(bytes.fill_buf().map_err(at(path))?) {
        read_keys(&mut bytes, path, visitor)?;
    } else if path.extension().is_some_and(|extension| extension == "rdb") {
        return Err(no_snapshot(path));
    }
    let mut records = Records::default();
    loop {
        match records.next(&mut bytes).map_err(at(path))? {
            Record::Command(offset, words) if !is_named(words, "multi") && !is_named(words, "exec") => {
                visitor.command(words).map_err(|problem| format!("{}: offset {offset}: {problem}", path.display()))?;
            }
            Record::Command(..) | Record::Annotation(_) => {}
            Record::End(tail) => return Ok(tail),
        }
    }
}
