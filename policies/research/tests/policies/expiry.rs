//! What sets each expiry policy apart.

use crate::harness::expirer::Expirer;
use evictlab_research::expiry::{DeadlineHeap, LazyOnly, RandomSample, TimerWheel, TtlBuckets};
use evictlab_sdk::{Micros, SECOND};

const MILLISECOND: Micros = 1000;

#[test]
fn lazy_only_leaves_expired_keys_alone() {
    let mut server = Expirer::of::<LazyOnly>();
    server.set("a", SECOND);
    server.wait(60 * SECOND);
    assert!(server.cycle().reclaimed.is_empty());
}

#[test]
fn random_sample_goes_on_only_while_many_keys_have_expired() {
    let mut server = Expirer::of::<RandomSample>();
    server.set_many("k", 500, SECOND);
    assert_eq!(server.cycle().visited, 20);
    server.wait(2 * SECOND);
    assert_eq!(server.cycle().reclaimed.len(), 500);
}

#[test]
fn heap_reclaims_in_order_of_deadline_and_is_idle_until_the_next() {
    let mut server = Expirer::of::<DeadlineHeap>();
    server.set("a", 2 * SECOND);
    server.set("b", 3 * SECOND);
    server.set("c", SECOND);
    server.wait(3 * SECOND);
    let cycle = server.cycle();
    assert_eq!(cycle.reclaimed, ["c", "a"]);
    assert_eq!(cycle.idle_until, 3 * SECOND);
}

#[test]
fn timer_wheel_reclaims_within_a_millisecond_however_long_the_ttl() {
    for ttl in [5 * MILLISECOND, SECOND, 3600 * SECOND, 365 * 86_400 * SECOND] {
        let mut server = Expirer::of::<TimerWheel>();
        server.set("a", ttl);
        server.wait(ttl);
        assert!(server.cycle().reclaimed.is_empty());
        server.wait(MILLISECOND);
        assert_eq!(server.cycle().reclaimed, ["a"]);
    }
}

#[test]
fn ttl_buckets_makes_a_key_wait_only_for_those_ahead_in_its_own_bucket() {
    let mut server = Expirer::of::<TtlBuckets>();
    server.set("other", 60 * SECOND);
    server.set("ahead", 7 * SECOND);
    server.set("behind", SECOND);
    server.wait(2 * SECOND);
    assert!(server.cycle().reclaimed.is_empty());
    server.wait(6 * SECOND);
    assert_eq!(server.cycle().reclaimed, ["ahead", "behind"]);
}

#[test]
fn a_cycle_that_runs_out_of_time_leaves_the_rest_to_the_next() {
    let servers = [
        Expirer::of::<DeadlineHeap>(),
        Expirer::of::<TimerWheel>(),
        Expirer::of::<TtlBuckets>(),
        Expirer::of::<RandomSample>(),
    ];
    for mut server in servers {
        server.set_many("k", 500, SECOND);
        server.wait(2 * SECOND);
        assert!(server.cycle_within(100).unfinished);
        assert!(server.count() > 0);
        assert!(!server.cycle().unfinished);
        assert_eq!(server.count(), 0);
    }
}
