//! Groups keys by the shape of their names: `user:17:profile` is a `user:*:profile`.
//!
//! Keys of one pattern usually come from the same application code, so refills are judged by pattern. A name is cut at
//! separators such as `:`, and the parts that look like numbers or ids become `*`.

use std::collections::HashMap;

/// Beyond this many patterns, new names are grouped by their first part alone, and then not at all.
const MAX_PATTERNS: usize = 2000;
/// In bytes. A longer run of letters is taken for an id, and not for a fixed word.
const LONGEST_FIXED_PART: usize = 32;
/// How many parts of a name are looked at. All later ones become one `*`.
const MAX_PARTS: usize = 8;
/// More patterns than this with one first part differ in a word that varies, such as a user's name.
const MAX_IN_FAMILY: u32 = 50;

/// The patterns seen so far, each with a number.
#[derive(Default)]
pub struct Patterns {
    ids: HashMap<Vec<u8>, u32>,
    names: Vec<String>,
    /// How many names each pattern has been asked for.
    uses: Vec<u64>,
    family_sizes: HashMap<Vec<u8>, u32>,
    scratch: Vec<u8>,
}

impl Patterns {
    /// The number of the name's pattern, from 0 in the order of first appearance.
    pub fn of(&mut self, name: &[u8]) -> u32 {
        for (parts, limit) in [(MAX_PARTS, MAX_PATTERNS), (1, 2 * MAX_PATTERNS), (0, usize::MAX)] {
            shape(name, parts, &mut self.scratch);
            if let Some(&id) = self.ids.get(&self.scratch) {
                self.uses[id as usize] += 1;
                return id;
            }
            let family = self.scratch.split_inclusive(|&byte| is_separator(byte)).next().unwrap_or_default();
            let relatives =
                self.family_sizes.entry(if self.names.len() < limit { family.into() } else { Vec::new() }).or_default();
            if self.names.len() < limit && (parts < MAX_PARTS || *relatives < MAX_IN_FAMILY) {
                *relatives += 1;
                break;
            }
        }
        self.ids.insert(self.scratch.clone(), self.names.len() as u32);
        self.names.push(String::from_utf8_lossy(&self.scratch).into());
        self.uses.push(1);
        self.names.len() as u32 - 1
    }

    /// Each pattern's text, such as `user:*:profile`, indexed by its number.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each pattern, and how many names have had it.
    pub fn census(&self) -> impl Iterator<Item = (&str, u64)> {
        self.names.iter().map(String::as_str).zip(self.uses.iter().copied())
    }

    /// The pattern's first part, which patterns that differ only in a word, such as a user's name, share.
    pub fn family(pattern: &str) -> &str {
        pattern.split_inclusive(|c: char| c.is_ascii() && is_separator(c as u8)).next().unwrap_or_default()
    }
}

fn is_separator(byte: u8) -> bool {
    b":/._-|#{}= ".contains(&byte)
}

fn shape(name: &[u8], parts: usize, pattern: &mut Vec<u8>) {
    pattern.clear();
    for (index, part) in name.split_inclusive(|&byte| is_separator(byte)).enumerate() {
        let (word, separator) =
            part.split_at(part.len() - usize::from(part.last().is_some_and(|&byte| is_separator(byte))));
        let (letters, rest) = word.split_at(word.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let may_be_hex =
            word.len() >= 4 && word.iter().all(u8::is_ascii_hexdigit) && (word.len() >= 8 || !rest.is_empty());
        let is_numbered =
            index < parts && letters.len() <= LONGEST_FIXED_PART && !may_be_hex && rest.iter().all(u8::is_ascii_digit);
        if is_numbered {
            pattern.extend_from_slice(letters);
        }
        if !is_numbered || !rest.is_empty() {
            // The groups of a UUID or a date are one varying part.
            if pattern.ends_with(b"*-") || pattern.ends_with(b"*.") {
                pattern.pop();
            } else {
                pattern.push(b'*');
            }
        }
        if index >= parts {
            return;
        }
        pattern.extend_from_slice(separator);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varying_parts_become_stars() {
        let mut patterns = Patterns::default();
        let names = ["user:17:profile", "user:9:profile", "k42", "s:0f8fad5b-d9cb-469f-a165-70867728950e", "page/home"];
        assert_eq!(names.map(|name| patterns.of(name.as_bytes())), [0, 0, 1, 2, 3]);
        assert_eq!(patterns.names(), ["user:*:profile", "k*", "s:*", "page/home"]);
    }
}
