//! Changes to collections. Native files store these types by position: add only at the end.

use evictlab_protocol::{CollectionKind, Word};
use serde::{Deserialize, Serialize};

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
    pub kind: CollectionKind,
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
