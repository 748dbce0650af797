//! RDB version 10, in the plain encodings that Redis 7.0, Redis 8 and Valkey all load.

use super::bytes::CRC;
use crate::canonical_integer;
use crate::lzf::Compressor;
use std::io::{self, Write};

const BUFFER: usize = 1 << 16;
/// Shorter strings are left plain, and so are those that would shrink by less than `LEAST_SAVING`.
const SHORTEST_COMPRESSED: usize = 21;
const LEAST_SAVING: usize = 4;

/// After [`Self::key`] comes its value: a string, or a count and then each element.
pub struct RdbWriter<W> {
    output: W,
    buffer: Vec<u8>,
    checksum: Option<crc::Digest<'static, u64, crc::Table<16>>>,
    compressor: Option<Compressor>,
    packed: Vec<u8>,
}

impl<W: Write> RdbWriter<W> {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;

    pub fn new(output: W, compresses: bool, checksums: bool) -> Self {
        let (checksum, compressor) = (checksums.then(|| CRC.digest()), compresses.then(Compressor::default));
        Self { output, buffer: b"REDIS0010".to_vec(), checksum, compressor, packed: Vec::new() }
    }

    pub fn auxiliary_field(&mut self, name: &str, value: &str) -> io::Result<()> {
        self.buffer.push(0xFA);
        self.string(name.as_bytes())?;
        self.string(value.as_bytes())
    }

    pub fn database(&mut self, db: u16, keys: u64, keys_with_ttl: u64) {
        self.buffer.push(0xFE);
        self.length(db.into());
        self.buffer.push(0xFB);
        self.length(keys);
        self.length(keys_with_ttl);
    }

    pub fn key(&mut self, code: u8, name: &[u8], deadline_ms: Option<i64>, idle_seconds: u32) -> io::Result<()> {
        if let Some(deadline) = deadline_ms {
            self.buffer.push(0xFC);
            self.buffer.extend(deadline.to_le_bytes());
        }
        self.buffer.push(0xF8);
        self.length(idle_seconds.into());
        self.buffer.push(code);
        self.string(name)
    }

    pub fn length(&mut self, length: u64) {
        match length {
            ..0x40 => self.buffer.push(length as u8),
            0x40..0x4000 => self.buffer.extend((length as u16 | 0x4000).to_be_bytes()),
            0x4000..=0xFFFF_FFFF => self.buffer.extend([0x80].into_iter().chain((length as u32).to_be_bytes())),
            _ => self.buffer.extend([0x81].into_iter().chain(length.to_be_bytes())),
        }
    }

    pub fn score(&mut self, score: f64) {
        self.buffer.extend(score.to_le_bytes());
    }

    pub fn string(&mut self, text: &[u8]) -> io::Result<()> {
        if let Some(number) = canonical_integer(text).and_then(|number| i32::try_from(number).ok()) {
            let encoding = u8::from(i8::try_from(number).is_err()) + u8::from(i16::try_from(number).is_err());
            self.buffer.push(0xC0 + encoding);
            return self.raw(&number.to_le_bytes()[..1 << encoding]);
        }
        if let Some(compressor) = self.compressor.as_mut().filter(|_| text.len() >= SHORTEST_COMPRESSED) {
            compressor.compress(text, &mut self.packed);
            if self.packed.len() + LEAST_SAVING <= text.len() {
                let packed = std::mem::take(&mut self.packed);
                self.buffer.push(0xC3);
                self.length(packed.len() as u64);
                self.length(text.len() as u64);
                return self.raw(&packed).map(|()| self.packed = packed);
            }
        }
        self.length(text.len() as u64);
        self.raw(text)
    }

    fn raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.chunks(BUFFER) {
            self.buffer.extend_from_slice(piece);
            if self.buffer.len() >= BUFFER {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(checksum) = &mut self.checksum {
            checksum.update(&self.buffer);
        }
        self.output.write_all(&self.buffer).map(|()| self.buffer.clear())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.buffer.push(0xFF);
        self.flush()?;
        self.output.write_all(&self.checksum.map_or(0, |checksum| checksum.finalize()).to_le_bytes())
    }
}
