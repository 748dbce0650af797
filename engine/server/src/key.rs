//! A key, as a command names it.
//!
//! The name is hashed once, with its database, into a fingerprint. The store's table, WATCH, the shadows' sample and
//! the policies all use that. The hash is keyed at random, so clients cannot choose names that collide.

use std::hash::{BuildHasher, Hasher, RandomState};

/// A key's database and name, with the hash by which the store and the policies find it.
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
