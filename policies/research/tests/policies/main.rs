//! Each policy's own behaviour, and what all of them must do. `Cache::replay` explains the scripts.

mod eviction;
mod expiry;
#[path = "../../../sdk/tests/harness/mod.rs"]
mod harness;

use evictlab_research::POLICIES;
use harness::conformance;

#[test]
fn every_victim_is_a_held_key_through_slot_reuse_deletes_and_clears() {
    conformance::check_eviction(POLICIES);
}

#[test]
fn the_fast_path_changes_no_victim() {
    conformance::check_fast_path(POLICIES);
}

#[test]
fn expiry_names_only_expired_keys_and_in_the_end_all_of_them() {
    conformance::check_expiry(POLICIES);
}
