//! A node is reused or freed while another thread is on its way to it, in it, or leaving it.

use super::race::{Script, check, script};
use super::script::Op::*;

/// The other thread empties the first node. The pop then retires it, and the push reuses it unless
/// the other thread still protects it.
fn check_reuse(other: Script) {
    let nodes = check([script(&[PushBatch(3), Push, Pop], &[Pop, Push]), other]);
    assert_eq!(nodes.allocated[..2], [0, 1]);
}

/// Likewise for the second node, which the pop frees.
fn check_free(other: Script) {
    let nodes = check([
        script(&[PushBatch(5), IsClosed, PopBatch(3)], &[Pop]),
        other,
    ]);
    assert_eq!(nodes.freed[..2], [0, 1]);
}

#[test]
fn reuse_against_an_arriving_pop() {
    check_reuse(script(&[Pop, Switch, Push, Len, Switch], &[IsEmpty]));
}

#[test]
fn reuse_against_a_seated_pop() {
    check_reuse(script(&[Pop], &[Pop]));
}

#[test]
fn free_against_an_arriving_pop() {
    check_free(script(&[Pop, Switch, Push, Len, Switch], &[Pop]));
}

#[test]
fn free_against_a_seated_pop() {
    check_free(script(&[Pop], &[Pop]));
}

/// The consumer shelves the node, and the producer takes it.
#[test]
fn reuse_of_a_node_that_another_thread_retired() {
    let producer = script(&[PushBatch(3), Push], &[Push]);
    let nodes = check([producer, script(&[PopBatch(2)], &[Pop])]);
    assert_eq!(nodes.allocated, [0, 1]);
}

/// The producer's seat is still in the first node, which the tail has left.
#[test]
fn reuse_against_a_stale_tail_seat() {
    let stale = script(&[Push, Push], &[IsClosed]);
    let nodes = check([stale, script(&[Push, Push, PopBatch(2)], &[Pop, Push])]);
    assert_eq!(nodes.allocated[..2], [0, 1]);
}

#[test]
fn free_against_a_stale_push() {
    let stale = script(&[PushBatch(3), Push], &[Push]);
    let nodes = check([stale, script(&[Push, Len, PopBatch(4)], &[Pop])]);
    assert_eq!(nodes.freed[..2], [0, 1]);
}

/// The tail leaves the second node, which is then freed, as another thread arrives there.
#[test]
fn free_against_an_arrival_at_the_tail() {
    let first = script(&[PushBatch(3), Push, PopBatch(4)], &[Push, IsClosed, Pop]);
    let nodes = check([script(&[IsClosed], &[IsClosed]), first]);
    assert_eq!(nodes.freed[..2], [0, 1]);
}

/// The consumer can find the new node before the producer has moved the tail to it.
#[test]
fn pop_moves_a_lagging_tail() {
    let producer = script(&[PushBatch(3), Push], &[Push]);
    check([producer, script(&[PopBatch(4)], &[Pop, IsClosed])]);
}

/// Each thread retires a node, and either may free the other's.
#[test]
fn two_threads_share_the_surplus_list() {
    let first = script(&[PushBatch(7), IsClosed, PopBatch(3)], &[Pop]);
    let nodes = check([first, script(&[Pop], &[PopBatch(2)])]);
    assert_eq!(nodes.freed.last(), Some(&2));
}

/// The first node leaves the tail, is reused and comes back, between two loads by the other thread.
#[test]
fn a_node_returns_to_the_tail() {
    let producer = script(&[Push, Push, PopBatch(2)], &[PushBatch(2), IsEmpty, Push]);
    let nodes = check([producer, script(&[Switch, Len, Switch], &[IsClosed])]);
    assert_eq!(nodes.allocated, [1, 2]);
}
