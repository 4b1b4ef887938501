//! Pushes that can be refused: after a close or for want of a node.

use super::race::{
    Script, check_appending, check_both_ways, check_briefly, check_on, check_to, script,
};
use super::roomy;
use super::script::Op::*;
use crate::models::Depth;
use crate::queue::Queue;

#[test]
fn close_against_the_first_push() {
    let producer = script(&[Len], &[PushUnlessClosed]);
    check_appending([producer, script(&[Len], &[Close, PopOrReason])]);
}

#[test]
fn close_against_push_across_nodes() {
    let producer = script(&[Push, Push], &[PushUnlessClosed]);
    check_briefly([producer, script(&[Pop, Len], &[Close, PopOrReason])]);
}

#[test]
fn close_against_a_fast_push() {
    let producer = script(&[Push, Push, Push], &[PushUnlessClosed]);
    check_both_ways(roomy, [producer, script(&[Len], &[Close, Len])]);
}

#[test]
fn only_one_close_succeeds() {
    let closer = script(&[Len], &[Close]);
    check_on(Queue::new, [script(&[Push], &[Close]), closer]);
}

#[test]
fn a_close_comes_after_the_last_item() {
    let producer = script(&[Push, Push], &[Push, Close]);
    let consumer = script(&[PopBatch(2)], &[PopOrReason, PopOrReason]);
    check_both_ways(Queue::new, [producer, consumer]);
}

#[test]
fn try_pushes_race_for_preallocated_nodes() {
    let first = script(&[TryPush, TryPush], &[TryPush]);
    let scripts = [first, script(&[Len], &[TryPush])].map(Script::leased);
    let nodes = check_to(
        Depth::TwoPreemptions,
        || Queue::with_capacity_for_threads(4, 2),
        scripts,
    );
    assert_eq!(nodes.allocated, [0]);
}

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
    check_both_ways(Queue::new, [consumer, script(&[Len], &[Close, IsEmpty])]);
}
