//! Telling formats apart by their content.
//!
//! A file's name is not used, since a trace may come through a pipe. The first bytes are tested for the binary formats,
//! and then the first lines for the text formats. A redis.conf and an INFO dump are recognised too, so that giving one
//! as a trace gets a useful error.

use crate::Error;
use crate::input::as_text;
use crate::readers::{monitor, native, oracle, table};
use evictlab_protocol::{conf, info};
use std::io::Read;

/// What an input holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A table whose columns are named by a header or by `--columns`, such as `time,op,key,size,ttl`.
    Csv,
    /// Twitter's cache traces: seven columns and no header.
    Twitter,
    /// Meta's key-value traces: a CSV whose `op_count` column repeats a row.
    Meta,
    /// Rows of a time, an id and a size, as the webcachesim simulator reads them.
    Webcachesim,
    /// One key a line, each of which is a read.
    Keys,
    /// libCacheSim's binary format of 24-byte records, each of which is a read.
    OracleGeneral,
    /// The output of Redis's MONITOR command.
    Monitor,
    /// A Redis or Valkey snapshot.
    Rdb,
    /// An append-only file, or the manifest of one in several parts.
    Aof,
    /// evictlab's own format, which `docs/native-format.md` describes.
    Native,
    /// A redis.conf, which is not a trace.
    Conf,
    /// The output of INFO, which is not a trace.
    Info,
    /// A synthetic workload, which has no file.
    Generated,
}

/// Each format's name, in the order of the enum, which indexes this table.
const NAMES: [(Format, &str); 13] = [
    (Format::Csv, "csv"),
    (Format::Twitter, "twitter"),
    (Format::Meta, "meta"),
    (Format::Webcachesim, "webcachesim"),
    (Format::Keys, "keys"),
    (Format::OracleGeneral, "oracleGeneral"),
    (Format::Monitor, "monitor"),
    (Format::Rdb, "rdb"),
    (Format::Aof, "aof"),
    (Format::Native, "native"),
    (Format::Conf, "conf"),
    (Format::Info, "info"),
    (Format::Generated, "generated"),
];

impl Format {
    /// The name in messages and, except for `Generated`, after `--format`.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub(crate) fn recognise(head: &[u8], has_columns: bool) -> Result<Self, Error> {
        let digits = |bytes: &[u8], count| bytes.get(..count).is_some_and(|bytes| bytes.iter().all(u8::is_ascii_digit));
        match head {
            _ if head.starts_with(native::MAGIC) => return Ok(Self::Native),
            [b'R', b'E', b'D', b'I', b'S', version @ ..] if digits(version, 4) => return Ok(Self::Rdb),
            [b'V', b'A', b'L', b'K', b'E', b'Y', version @ ..] if digits(version, 3) => return Ok(Self::Rdb),
            [b'P', b'K', 3, 4, ..] => {
                return Err(Error::new("this is a zip archive or a workbook; unpack it, or save it as CSV"));
            }
            _ if oracle::recognises(head) => return Ok(Self::OracleGeneral),
            _ => {}
        }
        let text = text_of(head);
        let lines: Vec<_> =
            text.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect();
        match lines[..] {
            [] | [b"OK" | b"+OK" | b"\"OK\""] => Err(Error::new("the trace is empty; give one that has requests")),
            [[b'*', count @ ..], [b'$', ..], ..] if digits(count, count.len().max(1)) => Ok(Self::Aof),
            _ if head.starts_with(b"#TS:") || is_manifest(head) => Ok(Self::Aof),
            _ if lines.iter().take(200).any(|line| monitor::recognises(line)) => Ok(Self::Monitor),
            _ if text.iter().take(4096).any(|&byte| byte == 0) => {
                Err(Error::new("binary data in no known format; if it is oracleGeneral, say --format oracleGeneral"))
            }
            _ if has_columns => Ok(Self::Csv),
            _ if info::recognises(&lines) => Ok(Self::Info),
            _ if conf::is_config_get(&text) => Err(Error::new(
                "this is what CONFIG GET prints, not a trace; put each name and its value on one line, and give that to --conf",
            )),
            _ if conf::recognises(&lines) => Ok(Self::Conf),
            _ => table::recognise(&text),
        }
    }
}

pub(crate) fn is_manifest(head: &[u8]) -> bool {
    let first = head.split(|&byte| byte == b'\n').find(|line| !line.starts_with(b"#")).unwrap_or_default();
    first.starts_with(b"file ") && memchr::memmem::find(first, b" seq ").is_some()
}

pub(crate) fn text_of(head: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    as_text(head).read_to_end(&mut text).expect("memory can be read");
    text
}

impl std::str::FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let files = &NAMES[..Self::Generated as usize];
        files
            .iter()
            .find(|(_, known)| known.eq_ignore_ascii_case(name))
            .map(|(format, _)| *format)
            .ok_or_else(|| format!("use one of {}", files.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(", ")))
    }
}
