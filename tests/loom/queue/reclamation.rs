//! A node is reused or freed while another thread is on its way to it, in it, or leaving it.

use super::race::{Script, check, check_briefly, check_on, check_to, script};
use super::script::Op::{self, *};
use super::unpooled;
use crate::models::Depth;
use crate::queue::Queue;

/// Leaves the first node with one item, for the other thread. The race's pop then retires the node,
/// and its push reuses it unless that thread still protects it.
fn check_reuse(other: Script) {
    let nodes = check([
        script(&[PushBatch(3), Push, Pop], &[Pop, Push]).leased(),
        other,
    ]);
    assert_eq!(nodes.allocated[..2], [0, 1]);
}

/// Likewise, but the pop frees the node.
fn check_free(other: Script) {
    let first = script(&[PushBatch(3), IsClosed, Pop], &[Pop]);
    assert_eq!(check_on(unpooled, [first.leased(), other]).freed, [0, 1]);
}

/// Empties the node, and then takes a cursor that has not been there.
const ARRIVING: &[Op] = &[Pop, LeaseFront];

#[test]
fn reuse_against_an_arriving_cursor() {
    check_reuse(script(ARRIVING, &[IsEmpty]));
}

#[test]
fn reuse_against_a_lease() {
    check_reuse(script(&[Pop], &[Pop]).leased());
}

#[test]
fn reuse_against_a_guest() {
    check_reuse(script(&[Pop], &[Pop]));
}

#[test]
fn free_against_an_arriving_cursor() {
    check_free(script(ARRIVING, &[Pop]));
}

#[test]
fn free_against_a_lease() {
    check_free(script(&[Pop], &[Pop]).leased());
}

#[test]
fn free_against_a_guest() {
    check_free(script(&[Pop], &[Pop]));
}

/// The guest lists its slot anew, or another thread unlists it, while the node is freed.
#[test]
fn free_against_a_guest_whose_slot_is_unlisted() {
    check_free(script(&[Pop, Unlist], &[Pop]));
    check_free(script(&[Pop], &[IsEmpty, Unlist]));
}

/// Neither end's last guest keeps the first node from being reused.
#[test]
fn guests_that_have_left_pin_nothing() {
    let first = script(&[Push, Push, Pop, Pop, Push, Push, Pop], &[Push]);
    assert_eq!(check([first, script(&[], &[])]).allocated, [0]);
}

/// The consumer puts the node back in the pool, and the producer takes it.
#[test]
fn reuse_of_a_node_that_another_thread_retired() {
    let scripts = [
        script(&[PushBatch(3), Push], &[Push]),
        script(&[PopBatch(2)], &[Pop]),
    ];
    for scripts in [scripts, scripts.map(Script::leased)] {
        assert_eq!(
            check_to(Depth::ThreePreemptions, Queue::new, scripts).allocated,
            [0, 1]
        );
    }
}

/// The producer's lease is still in the first node, which the tail has left.
#[test]
fn reuse_against_a_lease_behind_the_tail() {
    let stale = script(&[Push, Push], &[IsClosed]);
    let other = script(&[Push, Push, PopBatch(2)], &[Pop, Push]);
    assert_eq!(
        check([stale, other].map(Script::leased)).allocated[..2],
        [0, 1]
    );
}

#[test]
fn free_against_a_push_behind_the_tail() {
    let stale = script(&[Push, Push], &[Push]);
    let other = script(&[Push, IsClosed, PopBatch(2)], &[Pop]);
    assert_eq!(
        check_on(unpooled, [stale, other].map(Script::leased)).freed[..2],
        [0, 1]
    );
}

/// The tail leaves the first node, which is then freed, as another thread arrives there.
#[test]
fn free_against_an_arrival_at_the_tail() {
    let first = script(&[Push, Push, PopBatch(2)], &[Push, Pop]);
    for arrival in [&[IsClosed], &[Push]] {
        let guest = script(&[IsEmpty], arrival);
        for other in [guest, script(&[LeaseBack], arrival)] {
            let nodes = check_to(Depth::TwoPreemptions, unpooled, [other, first]);
            assert_eq!(nodes.freed[..2], [0, 1]);
        }
    }
}

/// The consumer can find the new node before the producer has moved the tail to it.
#[test]
fn pop_moves_a_lagging_tail() {
    let producer = script(&[PushBatch(3), Push], &[Push]);
    check([producer, script(&[PopBatch(4)], &[Pop, IsClosed])].map(Script::leased));
}

/// Each thread retires a node, and either may free the other's. A lease always holds one of the two.
#[test]
fn two_threads_share_the_retire_list() {
    let first = script(&[PushBatch(5), IsClosed, Pop], &[Pop]);
    let scripts = [first, script(&[Pop], &[Pop, Pop])].map(Script::leased);
    assert_eq!(
        check_to(Depth::ThreePreemptions, unpooled, scripts)
            .freed
            .last(),
        Some(&1)
    );
}

/// The first node leaves the tail, is reused and comes back, between two loads by the other thread.
#[test]
fn a_node_returns_to_the_tail() {
    let producer = script(&[Push, Push, PopBatch(2)], &[PushBatch(2), IsEmpty, Push]);
    let nodes = check_briefly([producer, script(&[], &[IsClosed])]);
    assert_eq!(nodes.allocated, [1, 2]);
}
