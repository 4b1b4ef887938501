//! Pushes, pops and lengths. With a spare for each other thread, none of them allocates.

use super::race::Call::{self, *};
use super::race::{Race, Script};

#[track_caller]
fn race(capacity: usize, before: Script, scripts: &'static [Script]) {
    let race = Race {
        capacity,
        spares: scripts.len() - 1,
        before,
    };
    assert_eq!(race.run(scripts), [0].into());
}

#[test]
fn two_pushes_for_one_place() {
    race(1, &[], &[&[Push(1)], &[Push(2)]]);
}

#[test]
fn two_pushes_across_the_end_of_a_lap() {
    race(2, &[Push(0), Pop], &[&[Push(1)], &[Push(2)]]);
}

#[test]
fn a_push_that_follows_a_hint_sees_the_item_before_its_own() {
    race(2, &[], &[&[Push(1)], &[Push(2), Pop]]);
}

#[test]
fn two_pops_across_the_end_of_a_lap() {
    race(2, &[Push(0), Pop, Push(1), Push(2)], &[&[Pop], &[Pop, Pop]]);
}

#[test]
fn a_producer_and_a_consumer_go_round_one_slot() {
    race(1, &[], &[&[Push(1), Push(2)], &[Pop, Pop]]);
}

#[test]
fn a_stalled_push_is_lapped() {
    race(1, &[], &[&[Push(1)], &[Push(2), Pop, Push(3)]]);
}

#[test]
fn a_stalled_pop_is_lapped() {
    race(1, &[Push(0)], &[&[Pop], &[Pop, Push(1), Pop]]);
}

#[test]
fn a_call_with_an_old_hint_gallops_to_the_end() {
    race(3, &[Push(0)], &[&[Len], &[Push(1), Push(2)]]);
}

#[test]
fn the_length_is_that_of_one_moment() {
    race(2, &[Push(0)], &[&[Len], &[Push(1), Pop, Pop]]);
    race(1, &[Push(0)], &[&[Len], &[Pop, Push(1)]]);
}

#[test]
fn two_producers_and_a_consumer() {
    race(1, &[], &[&[Push(1)], &[Push(2)], &[Pop]]);
}

#[test]
fn a_call_that_has_paused_looks_again() {
    // The fourth conflict at an end brings its first pause.
    let empty = &[Pop, Push(0), Pop, Pop, Push(0), Pop, Pop, Push(0), Pop];
    race(1, empty, &[&[Pop], &[Push(1)]]);
    const REFUSED: [Call; 3] = [Push(0), Push(0), Pop];
    let full = [&REFUSED[..], &REFUSED, &REFUSED, &[Push(0)]].concat();
    race(1, full.leak(), &[&[Push(1)], &[Pop]]);
}
