//! These caches are no larger than one sample, so every key competes and chance decides nothing.

use crate::harness::cache::{Lab, scan};
use crate::harness::default_setup;
use evictlab_redis::{Lfu, Lrm, Lru, NoEviction, Random, Ttl};
use evictlab_sdk::driver::BuiltIn;
use evictlab_sdk::{Eviction, Key, abi};
use std::collections::BTreeSet;

/// LFU in which every use raises the counter.
fn linear_lfu() -> Lab {
    Lab::of::<Lfu>().with(|setup| setup.lfu_log_factor = 0)
}

#[test]
fn noeviction_names_no_victim() {
    let mut policy = NoEviction::new(&default_setup(BuiltIn::eviction::<NoEviction>()));
    policy.inserted(&Key::default());
    assert_eq!(policy.victim(0), None);
}

#[test]
fn lru_evicts_the_key_that_was_idle_longest() {
    let run = Lab::of::<Lru>().room_for(3).replay("a +1 b +1 c +1 a +1 d");
    assert_eq!(run.evicted(), ["b"]);
}

#[test]
fn lru_cannot_tell_uses_within_one_second_apart() {
    let victim = |script| Lab::of::<Lru>().room_for(2).replay(script).evicted().to_vec();
    assert_eq!(victim("a b a c"), victim("a b b c"));
}

#[test]
fn lru_evicts_a_key_that_was_read_after_it_entered_the_pool() {
    let run = Lab::of::<Lru>().room_for(3).replay("a +10 b +10 c +10 d +1 b e");
    assert_eq!(run.evicted(), ["a", "b"]);
}

#[test]
fn lru_ignores_reads_while_a_child_runs() {
    let mut run = Lab::of::<Lru>().room_for(2).replay("a +1 b +1");
    run.set_child_running(true);
    assert_eq!(run.replay("a c").evicted(), ["a"]);
}

#[test]
fn lru_takes_up_a_snapshots_idle_time() {
    let mut run = Lab::of::<Lru>().room_for(2).replay("a +10");
    run.import("b", abi::HAS_IDLE, 3600);
    assert_eq!(run.replay("c").evicted(), ["b"]);
}

#[test]
fn volatile_lru_spares_keys_without_a_ttl() {
    let run = Lab::of::<Lru>().volatile().room_for(3).replay("a +1 b@60 +1 c@60 +1 d");
    assert_eq!(run.evicted(), ["b"]);
}

#[test]
fn lrm_counts_writes_but_not_reads() {
    let run = Lab::of::<Lrm>().room_for(3).replay("a +1 b +1 c +1 =a b +1 d");
    assert_eq!(run.evicted(), ["b"]);
}

#[test]
fn lfu_evicts_the_key_with_the_lowest_counter() {
    let run = linear_lfu().room_for(3).replay("a a a b b c d");
    assert_eq!(run.evicted(), ["c"]);
}

#[test]
fn lfu_forgets_an_old_favourite_minute_by_minute() {
    assert_eq!(linear_lfu().room_for(2).replay("a a a a +120 b c").evicted(), ["b"]);
    assert_eq!(linear_lfu().room_for(2).replay("a a a a +240 b c").evicted(), ["a"]);
}

#[test]
fn lfu_counts_a_hundred_uses_as_only_a_few_steps() {
    let mut run = Lab::of::<Lfu>().room_for(2).replay(&"a ".repeat(100));
    run.import("b", abi::HAS_COUNTER, 20);
    assert_eq!(run.replay("c").evicted(), ["a"]);
}

#[test]
fn volatile_ttl_evicts_the_key_that_expires_first_however_often_it_is_read() {
    let run = Lab::of::<Ttl>().volatile().room_for(3).replay("a@30 b@10 c@20 b b d@40");
    assert_eq!(run.evicted(), ["b"]);
}

#[test]
fn random_can_evict_any_key() {
    let victim =
        |seed| Lab::of::<Random>().with(|setup| setup.seed = seed).room_for(3).replay("a b c d").evicted()[0].clone();
    let victims: BTreeSet<_> = (0..50).map(victim).collect();
    assert_eq!(Vec::from_iter(victims), ["a", "b", "c"]);
}

#[test]
fn random_empties_a_small_database_first() {
    let run = Lab::of::<Random>().room_for(50).replay(&format!("1/a 1/b {}", scan("k", 52)));
    assert_eq!(run.evicted().len(), 4);
    assert!(!run.holds("1/a") && !run.holds("1/b"));
}
