//! Pushes and pops against each other, within a node and across the end of one.

use super::race::{check_appending, check_both_ways, script};
use super::roomy;
use super::script::Op::*;
use crate::queue::Queue;

#[test]
fn first_pushes_race() {
    check_appending([script(&[Len], &[Push]), script(&[Len], &[Push])]);
}

#[test]
fn first_push_against_pop() {
    check_both_ways(
        Queue::new,
        [script(&[], &[Push, Push]), script(&[], &[Pop, Pop])],
    );
}

#[test]
fn first_push_against_push_and_pop() {
    check_appending([script(&[Len], &[Push]), script(&[Len], &[Push, Pop])]);
}

#[test]
fn pushes_race_for_the_last_cell() {
    check_appending([script(&[Push, Len], &[Push]), script(&[Len], &[Push])]);
}

#[test]
fn pushes_race_to_append() {
    check_appending([script(&[Push, Push], &[Push]), script(&[Len], &[Push])]);
}

#[test]
fn pushes_race_for_a_link() {
    // The first thread has a reserved cell left, and takes the fast path.
    let first = script(&[Push, Push, Push], &[Push]);
    check_both_ways(roomy, [first, script(&[Len], &[Push])]);
}

#[test]
fn fast_push_against_fast_pop() {
    let producer = script(&[Push, Push, Push], &[Push, Push]);
    check_both_ways(roomy, [producer, script(&[PopBatch(3)], &[Pop, Pop])]);
}

#[test]
fn push_against_pop_across_nodes() {
    let producer = script(&[Push, Len], &[Push, Push]);
    check_both_ways(Queue::new, [producer, script(&[Pop], &[Pop, Pop])]);
}

#[test]
fn pops_race_across_nodes() {
    let first = script(&[PushBatch(3), Pop], &[Pop]);
    check_both_ways(Queue::new, [first, script(&[IsEmpty], &[Pop, Pop])]);
}

/// `len` can skip to the end by the producer's hint. Its thread must then see what it skipped.
#[test]
fn a_hint_brings_its_links() {
    let producer = script(&[Push, PopBatch(2)], &[Push, Push, Push]);
    check_both_ways(roomy, [script(&[Push, Len], &[Len, IsEmpty]), producer]);
}

#[test]
fn len_against_push_and_pop() {
    let other = script(&[Push, Push, IsEmpty], &[Push, Pop]);
    check_both_ways(Queue::new, [other, script(&[Len], &[Len])]);
}

#[test]
fn len_against_pop_and_push() {
    let other = script(&[Push, Len], &[Pop, Push]);
    check_both_ways(Queue::new, [other, script(&[Len], &[Len])]);
}

#[test]
fn len_against_the_first_push() {
    check_both_ways(
        Queue::new,
        [script(&[], &[Push]), script(&[], &[Len, IsEmpty])],
    );
}
