//! The bytes of one key, tables aside.

use super::{Allocator, Encodings};
use crate::Family;

const OBJECT: u64 = 16;
const TABLE_ENTRY: u64 = 24;
/// A string that grows reserves as much again, up to this.
const MAX_SPARE: u64 = 1 << 20;

/// Larger collections count as this.
pub const MAX_VALUE_BYTES: u64 = 1 << 37;

/// What memory depends on in a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Text {
        len: u32,
    },
    /// A canonical 64-bit integer, which lives in the object's pointer. Redis 7.0 may share `small` ones, 0 to 9999.
    Integer {
        len: u32,
        small: bool,
    },
    /// A string that was edited in place, in a buffer of `bytes`.
    Buffer {
        len: u32,
        bytes: u64,
    },
    /// `len` is about what it takes on disk, or in a reply.
    Collection {
        len: u32,
        bytes: u64,
    },
}

impl Value {
    /// The string's length, or `None` for a collection.
    #[inline]
    pub fn string_len(self) -> Option<u32> {
        match self {
            Self::Text { len } | Self::Integer { len, .. } | Self::Buffer { len, .. } => Some(len),
            Self::Collection { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub family: Family,
    pub allocator: Allocator,
    pub encodings: Encodings,
    /// Shared objects cannot carry a key's own LRU or LFU stamp, so Redis 7.0 drops them when it needs one.
    pub shares_integers: bool,
}

/// A dynamic string: header, bytes and terminator.
#[inline]
pub(super) fn sds(len: u32) -> u64 {
    let header = 1 + 2 * u64::from(!(1..32).contains(&len)) + 2 * u64::from(len >= 256) + 4 * u64::from(len >= 65_536);
    u64::from(len) + 1 + header
}

impl Layout {
    #[inline]
    pub(super) fn round(&self, bytes: u64) -> u64 {
        self.allocator.round(bytes)
    }

    #[inline]
    pub fn key_bytes(&self, key_len: u32, value: Value, has_ttl: bool) -> u64 {
        let key_part = || self.key_part(key_len, has_ttl);
        match value {
            Value::Collection { bytes, .. } => key_part() + bytes,
            Value::Text { len } | Value::Integer { len, .. } | Value::Buffer { len, .. }
                if self.family == Family::Ideal =>
            {
                u64::from(key_len) + u64::from(len)
            }
            Value::Buffer { bytes, .. } => key_part() + bytes,
            Value::Integer { small: true, .. } if self.shares_integers => key_part() - self.round(OBJECT),
            Value::Integer { .. } => key_part(),
            Value::Text { len } => {
                self.embedded(key_len, len, has_ttl).unwrap_or_else(|| key_part() + self.round(sds(len)))
            }
        }
    }

    /// The part of `key_bytes` that does not lie among the values.
    pub(crate) fn header_bytes(&self, key_len: u32, value: Value, has_ttl: bool) -> u64 {
        let whole = self.key_bytes(key_len, value, has_ttl);
        let is_embedded = matches!(value, Value::Text { len } if self.embedded(key_len, len, has_ttl).is_some());
        if is_embedded { whole } else { self.key_part(key_len, has_ttl).min(whole) }
    }

    /// The name, the object header and the TTL: everything but the value.
    #[inline]
    pub(crate) fn key_part(&self, key_len: u32, has_ttl: bool) -> u64 {
        match self.family {
            Family::Ideal => u64::from(key_len),
            Family::Redis7 => {
                self.round(TABLE_ENTRY) * (1 + u64::from(has_ttl)) + self.round(OBJECT) + self.round(sds(key_len))
            }
            Family::Redis8 | Family::Valkey => {
                self.round(OBJECT + 1 + Self::ttl_field(key_len, has_ttl) + sds(key_len))
            }
        }
    }

    /// Objects with long names reserve the field, so that EXPIRE need not copy them.
    #[inline]
    fn ttl_field(key_len: u32, has_ttl: bool) -> u64 {
        8 * u64::from(has_ttl || key_len >= 128)
    }

    /// The whole key, if its value is short enough to share the object's allocation.
    #[inline]
    fn embedded(&self, key_len: u32, len: u32, has_ttl: bool) -> Option<u64> {
        let (name, value) = (1 + Self::ttl_field(key_len, has_ttl) + sds(key_len), u64::from(len) + 4);
        match self.family {
            Family::Redis7 if len <= 44 => {
                Some(self.key_part(key_len, has_ttl) - self.round(OBJECT) + self.round(OBJECT + value))
            }
            Family::Redis8 if u64::from(key_len) + u64::from(len) <= 41 => Some(self.round(OBJECT + name + value)),
            // Valkey puts the value where the pointer would be.
            Family::Valkey if 8 + name + value.max(8) <= 128 => Some(self.round(8 + name + value.max(8))),
            _ => None,
        }
    }

    /// A string after APPEND or SETRANGE has made it `len` long.
    pub fn grown(&self, old: Value, len: u32) -> Value {
        let spare = u64::from(len).min(MAX_SPARE) as u32;
        match old {
            Value::Buffer { bytes, .. } if sds(len) <= bytes => Value::Buffer { len, bytes },
            _ => Value::Buffer { len, bytes: self.round(sds(len.saturating_add(spare)) + 2) },
        }
    }

    /// What a command's argument takes while the command runs.
    #[inline]
    pub fn argument_bytes(&self, len: u32) -> u64 {
        if len <= 44 { self.round(OBJECT + 4 + u64::from(len)) } else { self.round(OBJECT) + self.round(sds(len)) }
    }
}
