//! The servers that can be simulated.

use evictlab_sdk::abi;

/// How a server lays out its keys and tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Redis7,
    Redis8,
    Valkey,
    /// The textbook cache: an object costs its size, and room is made before it is stored.
    Ideal,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: &'static str,
    pub family: Family,
    /// `used_memory` of a new server with one new client, measured on x86-64 Linux.
    pub empty_bytes: u64,
    pub default_expiry: &'static str,
}

pub const PROFILES: [Profile; 4] = [
    Profile { name: "redis-7.0", family: Family::Redis7, empty_bytes: 914_800, default_expiry: "redis" },
    Profile { name: "redis-8.8", family: Family::Redis8, empty_bytes: 749_688, default_expiry: "redis" },
    Profile { name: "valkey-9.1", family: Family::Valkey, empty_bytes: 920_400, default_expiry: "redis" },
    Profile { name: "ideal", family: Family::Ideal, empty_bytes: 0, default_expiry: "heap" },
];

impl Profile {
    pub const DEFAULT: &'static Self = &PROFILES[1];

    pub fn named(name: &str) -> Option<&'static Self> {
        PROFILES.iter().find(|profile| profile.name.eq_ignore_ascii_case(name))
    }

    /// The profile for a release such as `redis-6.2.14` or `valkey-8`.
    pub fn nearest(release: &str) -> Option<&'static Self> {
        let (product, version) = release.split_once('-')?;
        let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
        let version = (numbers.next()??, numbers.next().unwrap_or(Some(0))?);
        // Redis began to embed keys in their objects in 8.2, and Valkey left chained tables in 8.1.
        match product.to_ascii_lowercase().as_str() {
            "redis" if version >= (8, 2) || version == (8, 0) && !release.contains('.') => Some(&PROFILES[1]),
            "valkey" if version >= (8, 1) => Some(&PROFILES[2]),
            "redis" | "valkey" => Some(&PROFILES[0]),
            _ => None,
        }
    }

    /// Whether `release` is this profile's own, patch level aside.
    pub fn covers(&self, release: &str) -> bool {
        let release = release.to_ascii_lowercase();
        release.strip_prefix(self.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    pub fn is_ideal(&self) -> bool {
        self.family == Family::Ideal
    }

    pub(crate) fn table_style(&self) -> u32 {
        match self.family {
            Family::Redis7 => abi::TABLE_CHAINED,
            Family::Redis8 | Family::Ideal => abi::TABLE_CHAINED_SCAN,
            Family::Valkey => abi::TABLE_GROUPED,
        }
    }
}
