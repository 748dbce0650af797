//! Changes to collections. Native files store these types by position: add only at the end.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Hash,
    List,
    Set,
    SortedSet,
    Stream,
    /// A module's value, or another of which only the size is known.
    Opaque,
}

/// The shape of a field, member or value, without its content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Word {
    pub len: u32,
    /// For a canonical integer, the least of 7 (unsigned), 13, 16, 24, 32 and 64 bits that holds it; else 0.
    pub integer_bits: u8,
}

impl Word {
    pub fn of(text: &[u8]) -> Self {
        canonical_integer(text).map_or(Self::text(text.len() as u64), Self::integer)
    }

    pub fn text(len: u64) -> Self {
        Self { len: len.min(u32::MAX.into()) as u32, integer_bits: 0 }
    }

    pub fn integer(number: i64) -> Self {
        let needed = 65 - (if number < 0 { !number } else { number }).leading_zeros();
        let bits = [13, 16, 24, 32].into_iter().find(|&bits| needed <= bits).unwrap_or(64);
        let len = number.unsigned_abs().max(1).ilog10() + 1 + u32::from(number < 0);
        Self { len, integer_bits: if (0..128).contains(&number) { 7 } else { bits as u8 } }
    }

    /// As a listpack stores a sorted set's score.
    pub fn score(score: f64) -> Self {
        if score.fract() == 0.0 && score.abs() < 4e15 {
            Self::integer(score as i64)
        } else {
            Self::text(format!("{score:?}").len() as u64)
        }
    }
}

/// The number, if Redis would store the text as one: no sign but `-`, no leading zero, 64 bits.
#[inline]
pub fn canonical_integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'0'] => Some(0),
        [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] if text.len() <= 20 => str::from_utf8(text).ok()?.parse().ok(),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// Sets a field or adds a member. `id` is a hash of its name.
    Put {
        id: u64,
        name: Word,
        value: Word,
        score: f64,
    },
    PutIfNew {
        id: u64,
        name: Word,
        value: Word,
        score: f64,
    },
    PutIfOld {
        id: u64,
        name: Word,
        value: Word,
        score: f64,
    },
    /// HINCRBY and ZINCRBY.
    Increase {
        id: u64,
        name: Word,
        value: Word,
        score: f64,
    },
    Remove {
        id: u64,
    },
    /// A TTL of 0 removes the field; `u64::MAX` takes its TTL away.
    ExpireField {
        id: u64,
        ttl_ms: u64,
    },
    /// Adds to a list or a stream.
    Push {
        id: u64,
        word: Word,
        at_front: bool,
    },
    /// Pushes the element that the previous request popped, if there was one.
    PushPopped {
        at_front: bool,
    },
    /// The front of a sorted set is its lowest score.
    Pop {
        count: u64,
        at_front: bool,
    },
    /// Ranks count from the end when negative.
    KeepRanks {
        start: i64,
        stop: i64,
    },
    RemoveRanks {
        start: i64,
        stop: i64,
    },
    RemoveScores {
        min: f64,
        max: f64,
    },
    /// LREM: a negative count works from the back, and 0 removes all.
    RemoveEqual {
        id: u64,
        count: i64,
    },
    /// Adds `count` elements whose names are not known.
    Bulk {
        count: u64,
        name: Word,
        value: Word,
    },
    /// A change that leaves the size as it was.
    Touch,
    /// Bytes that a measured collection takes beyond its modelled elements.
    Pad {
        bytes: u32,
    },
    /// Pops an element and pushes it back on the same list.
    Rotate {
        from_front: bool,
        at_front: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub kind: Kind,
    pub action: Action,
}

impl Action {
    /// Whether it creates a missing key.
    pub fn creates(&self) -> bool {
        use Action::*;
        matches!(self, Put { .. } | PutIfNew { .. } | Increase { .. } | Push { .. } | PushPopped { .. } | Bulk { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_canonical_numbers_are_integers() {
        let bits = |text: &str| Word::of(text.as_bytes()).integer_bits;
        assert_eq!(
            ["0", "127", "128", "-1", "-4096", "4096", "8388608", "-9223372036854775808"].map(bits),
            [7, 7, 13, 13, 13, 16, 32, 64]
        );
        assert_eq!(["", "01", "+1", "-0", "1.0", "9223372036854775808"].map(bits), [0; 6]);
    }
}
