//! Three threads, with up to three preemptions, or two where that is too many schedules.

use super::race::{Script, check, check_briefly, check_on, check_to, script};
use super::script::Op::*;
use super::unpooled;
use crate::models::Depth;

/// The consumer retires the first node as the producers fill the second, and need a third.
#[test]
fn two_producers_and_a_consumer_reuse_a_node() {
    let nodes = check_briefly([
        script(&[PushBatch(3), IsClosed], &[Push]),
        script(&[IsClosed], &[Push]),
        script(&[PopBatch(2)], &[Pop]),
    ]);
    assert_eq!(nodes.allocated, [0, 1, 2]);
}

/// The consumer retires the first node as one producer leaves it for the other's.
#[test]
fn two_producers_and_a_consumer_free_a_node() {
    let scripts = [
        script(&[Push, Push], &[Push]),
        script(&[Push, IsClosed], &[Push]),
        script(&[PopBatch(2)], &[Pop]),
    ];
    let nodes = check_to(Depth::TwoPreemptions, unpooled, scripts.map(Script::leased));
    assert!(nodes.freed.len() > 1);
}

/// One consumer retires the first node while the other is in it, and the producer wants it.
#[test]
fn a_producer_and_two_consumers_reuse_a_node() {
    let nodes = check_briefly([
        script(&[PushBatch(3), Push], &[Push]),
        script(&[Pop], &[Pop]),
        script(&[Pop], &[Pop]),
    ]);
    assert_eq!(nodes.allocated, [0, 1]);
}

#[test]
fn a_producer_and_two_consumers_free_a_node() {
    let nodes = check_on(
        unpooled,
        [
            script(&[PushBatch(5), IsClosed], &[Push]),
            script(&[PopBatch(3)], &[Pop]),
            script(&[Pop], &[Pop]),
        ]
        .map(Script::leased),
    );
    assert_eq!(nodes.freed, [0, 1]);
}

/// One thread appends a node, a second moves the head to it, and a third first meets it there.
#[test]
fn a_node_passes_through_the_head() {
    check(
        [
            script(&[Push, Push], &[Push]),
            script(&[PopBatch(2)], &[Pop]),
            script(&[], &[IsEmpty]),
        ]
        .map(Script::leased),
    );
}
