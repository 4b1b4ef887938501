//! Pushes that can be refused: after a close, past a capacity, or for want of a node.

use super::race::{check, check_on, script};
use super::roomy;
use super::script::Op::*;
use crate::queue::Queue;

#[test]
fn close_against_the_first_push() {
    let producer = script(&[Len], &[PushUnlessClosed]);
    check([producer, script(&[Len], &[Close, PopOrReason])]);
}

#[test]
fn close_against_push_across_nodes() {
    let producer = script(&[Push, Len], &[PushUnlessClosed, PushUnlessClosed]);
    check([producer, script(&[Pop, Len], &[Close, PopOrReason])]);
}

#[test]
fn close_against_a_fast_push() {
    let producer = script(&[Push, Push, Push], &[PushUnlessClosed]);
    check_on(roomy, [producer, script(&[Len], &[Close, Len])]);
}

#[test]
fn a_close_comes_after_the_last_item() {
    let producer = script(&[Push, Push], &[Push, Close]);
    let consumer = script(&[PopBatch(2)], &[PopOrReason, PopOrReason]);
    check([producer, consumer]);
}

#[test]
fn pushes_race_for_the_only_place() {
    let producer = script(&[Len], &[PushWithin(1)]);
    check([producer, producer]);
}

#[test]
fn pushes_race_for_the_last_place_across_nodes() {
    let first = script(&[PushWithin(3), PushWithin(3), Len], &[PushWithin(3)]);
    check([first, script(&[Len], &[PushWithin(3)])]);
}

#[test]
fn a_pop_makes_room() {
    let producer = script(&[PushWithin(1), Len], &[PushWithin(1), PushWithin(1)]);
    check([producer, script(&[IsEmpty], &[Pop, Pop])]);
}

#[test]
fn try_pushes_race_for_preallocated_nodes() {
    let first = script(&[TryPush, Len], &[TryPush]);
    let scripts = [first, script(&[Len], &[TryPush])];
    let nodes = check_on(|| Queue::with_capacity_for_threads(3, 2), scripts);
    assert_eq!(nodes.allocated, [0]);
}

/// A thread that has never used a queue borrows a guest slot.
#[test]
fn try_push_from_a_new_thread_against_pop() {
    let consumer = script(&[Push, Push, PopBatch(2)], &[Pop]);
    let scripts = [consumer, script(&[], &[TryPush])];
    let nodes = check_on(|| Queue::with_capacity_for_threads(2, 2), scripts);
    assert_eq!(nodes.allocated, [0]);
}

#[test]
fn a_pop_and_a_close_are_not_both_missed() {
    let consumer = script(&[Push, Len], &[Pop, IsClosed]);
    check([consumer, script(&[Len], &[Close, IsEmpty])]);
}
