//! A node is reused or freed while another thread is on its way to it, in it, or leaving it.

use super::race::{Script, check, check_briefly, script};
use super::script::Op::{self, *};

/// Leaves the first node with one item, for the other thread. The race's pop then retires the node,
/// and its push reuses it unless that thread still protects it.
fn check_reuse(other: Script) {
    let nodes = check([
        script(&[PushBatch(3), Push, Pop], &[Pop, Push]).cached(),
        other,
    ]);
    assert_eq!(nodes.allocated[..2], [0, 1]);
}

/// Likewise for the second node, which the pop frees.
fn check_free(other: Script) {
    let first = script(&[PushBatch(5), IsClosed, PopBatch(3)], &[Pop]);
    assert_eq!(check([first.cached(), other]).freed[..2], [0, 1]);
}

/// Empties the node, and then takes a cursor that has not been there.
const ARRIVING: &[Op] = &[Pop, CacheFront];

#[test]
fn reuse_against_an_arriving_cursor() {
    check_reuse(script(ARRIVING, &[IsEmpty]));
}

#[test]
fn reuse_against_a_cached_cursor() {
    check_reuse(script(&[Pop], &[Pop]).cached());
}

/// The scan revokes the shared cursor, unless the call holds it first.
#[test]
fn reuse_against_an_occasional_call() {
    check_reuse(script(&[Pop], &[Pop]));
}

#[test]
fn free_against_an_arriving_cursor() {
    check_free(script(ARRIVING, &[Pop]));
}

#[test]
fn free_against_a_cached_cursor() {
    check_free(script(&[Pop], &[Pop]).cached());
}

#[test]
fn free_against_an_occasional_call() {
    check_free(script(&[Pop], &[Pop]));
}

/// The call reads the node and leaves the cursor there, between the scan's load and its revocation.
#[test]
fn revocation_against_a_call_that_comes_and_goes() {
    let first = script(&[PushBatch(4), PopBatch(3)], &[PushBatch(1), IsClosed, Pop]);
    let nodes = check([first.cached(), script(&[Pop], &[IsEmpty])]);
    assert_eq!(nodes.freed[..2], [0, 1]);
}

/// Both ends' shared cursors stay in the first node, and neither keeps it from being reused.
#[test]
fn idle_shared_cursors_pin_nothing() {
    let first = script(
        &[Push, Push, Pop, Pop, CacheFront, CacheBack, Push, Push, Pop],
        &[Push],
    );
    assert_eq!(check([first, script(&[], &[])]).allocated, [0]);
}

/// The consumer puts the node back in the pool, and the producer takes it.
#[test]
fn reuse_of_a_node_that_another_thread_retired() {
    let scripts = [
        script(&[PushBatch(3), Push], &[Push]),
        script(&[PopBatch(2)], &[Pop]),
    ];
    assert_eq!(check(scripts).allocated, [0, 1]);
    assert_eq!(check(scripts.map(Script::cached)).allocated, [0, 1]);
}

/// The producer's cursor is still in the first node, which the tail has left.
#[test]
fn reuse_against_a_cursor_behind_the_tail() {
    let stale = script(&[Push, Push], &[IsClosed]);
    let other = script(&[Push, Push, PopBatch(2)], &[Pop, Push]).cached();
    assert_eq!(check([stale, other]).allocated[..2], [0, 1]);
    assert_eq!(check([stale.cached(), other]).allocated[..2], [0, 1]);
}

#[test]
fn free_against_a_push_behind_the_tail() {
    let stale = script(&[PushBatch(3), Push], &[Push]);
    let other = script(&[Push, Len, PopBatch(4)], &[Pop]).cached();
    assert_eq!(check([stale, other]).freed[..2], [0, 1]);
    assert_eq!(check([stale.cached(), other]).freed[..2], [0, 1]);
}

/// The tail leaves the second node, which is then freed, as another thread arrives there.
#[test]
fn free_against_an_arrival_at_the_tail() {
    let first = script(&[PushBatch(3), Push, PopBatch(4)], &[Push, IsClosed, Pop]);
    let nodes = check([script(&[IsClosed], &[IsClosed]), first].map(Script::cached));
    assert_eq!(nodes.freed[..2], [0, 1]);
}

/// The consumer can find the new node before the producer has moved the tail to it.
#[test]
fn pop_moves_a_lagging_tail() {
    let producer = script(&[PushBatch(3), Push], &[Push]);
    check([producer, script(&[PopBatch(4)], &[Pop, IsClosed])].map(Script::cached));
}

/// Each thread retires a node, and either may free the other's.
#[test]
fn two_threads_share_the_retire_list() {
    let first = script(&[PushBatch(7), IsClosed, PopBatch(3)], &[Pop]);
    let nodes = check([first, script(&[Pop], &[PopBatch(2), Exit])].map(Script::cached));
    assert_eq!(nodes.freed.last(), Some(&2));
}

/// The first node leaves the tail, is reused and comes back, between two loads by the other thread.
#[test]
fn a_node_returns_to_the_tail() {
    let producer = script(&[Push, Push, PopBatch(2)], &[PushBatch(2), IsEmpty, Push]);
    let nodes = check_briefly([producer, script(&[], &[IsClosed])]);
    assert_eq!(nodes.allocated, [1, 2]);
}
