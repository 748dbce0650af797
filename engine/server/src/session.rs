//! Ending a client's transaction and its watches.
//!
//! EXEC, DISCARD, UNWATCH, RESET and a closed connection all release the watches here, so that the store stops keeping
//! versions of those keys.

use crate::client::Session;
use crate::state::State;

/// Ends the session's watches, and returns whether their keys are all as they were.
pub fn release_watches(state: &mut State, session: &mut Session) -> bool {
    session.watched_bytes = 0;
    let changed = std::mem::take(&mut session.watched).into_iter().filter(|watched| {
        // This deletes a key that has expired meanwhile, which counts as a change.
        let key = state.store.key(watched.db, &watched.name);
        state.store.find(key);
        state.store.watches.remove(key.fingerprint) != watched.version
    });
    changed.count() == 0
}

/// Ends the transaction, if there is one, and the watches.
pub fn abandon(state: &mut State, session: &mut Session) {
    session.transaction = None;
    session.client.queued.set(None);
    release_watches(state, session);
}
