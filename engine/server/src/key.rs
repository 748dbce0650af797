//! A key, as a command names it.

use std::hash::{BuildHasher, Hasher, RandomState};

/// With the hash by which the store and the policies find it.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub db: u16,
    pub name: &'a [u8],
    pub fingerprint: u64,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(hasher: &RandomState, db: u16, name: &'a [u8]) -> Self {
        let mut hasher = hasher.build_hasher();
        hasher.write(name);
        // One name gets unrelated fingerprints in different databases.
        Self { db, name, fingerprint: hasher.finish() ^ evictlab_sdk::mix(db.into()) }
    }
}
