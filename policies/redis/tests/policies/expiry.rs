//! Redis's sweep of the keys with a TTL.

use crate::harness::expirer::Expirer;
use evictlab_redis::ExpireCycle;
use evictlab_sdk::SECOND;
use evictlab_sdk::driver::BuiltIn;

#[test]
fn the_sweep_goes_on_while_many_keys_have_expired() {
    let mut server = Expirer::of::<ExpireCycle>();
    server.set_many("k", 500, SECOND);
    server.wait(2 * SECOND);
    assert!(server.cycle().reclaimed.len() > 450);
}

#[test]
fn the_sweep_stops_after_one_round_that_effort_lengthens() {
    let visited = |effort| {
        let mut server = Expirer::new(BuiltIn::expiry::<ExpireCycle>(), |setup| setup.expire_effort = effort);
        server.set_many("k", 500, SECOND);
        server.cycle().visited
    };
    // A round takes whole buckets, so it may see a few keys more than it wants.
    assert!((20..25).contains(&visited(1)));
    assert!((65..70).contains(&visited(10)));
}

#[test]
fn the_sweep_looks_at_the_clock_every_sixteen_rounds() {
    let mut server = Expirer::of::<ExpireCycle>();
    server.set_many("k", 1000, SECOND);
    server.wait(2 * SECOND);
    let cycle = server.cycle_within(1);
    assert!(cycle.unfinished);
    assert!((16 * 20..16 * 25).contains(&cycle.reclaimed.len()));
}

#[test]
fn the_sweep_is_idle_until_the_first_deadline_once_it_has_seen_every_key() {
    let mut server = Expirer::of::<ExpireCycle>();
    server.set_many("k", 10, 60 * SECOND);
    server.set("first", 30 * SECOND);
    let idle_until = (0..5).map(|_| server.cycle().idle_until).max();
    assert_eq!(idle_until, Some(30 * SECOND));
}

#[test]
fn an_earlier_deadline_shortens_the_idle_time_in_the_middle_of_a_pass() {
    let mut server = Expirer::of::<ExpireCycle>();
    server.set_many("k", 500, 60 * SECOND);
    assert!((0..100).any(|_| server.cycle().idle_until == 60 * SECOND));
    server.set("k0", SECOND);
    assert_eq!(server.cycle().idle_until, SECOND);
}
