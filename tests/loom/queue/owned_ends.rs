//! Sole and shared handles in each pairing, and handles that are cloned and dropped in mid-stream.
//!
//! A handle that is not alone leases its cursor at its second call.

use super::race::{check, check_on, check_to, script};
use super::script::Op::*;
use super::{roomier, roomy, unpooled};
use crate::models::Depth;
use crate::queue::Queue;

#[test]
fn sole_producer_against_sole_consumer() {
    let producer = script(&[Push, Push, Push], &[Push, PushBatch(2)]).producer();
    check_on(
        roomy,
        [producer, script(&[PopBatch(3)], &[Pop, Pop]).consumer()],
    );
}

#[test]
fn sole_ends_reuse_a_node() {
    let producer = script(&[PushBatch(3), Push], &[Push]).producer();
    let consumer = script(&[PopBatch(2)], &[Pop, PopBatch(2)]).consumer();
    assert_eq!(check([producer, consumer]).allocated, [0, 1]);
}

#[test]
fn sole_producer_against_shared_consumers() {
    let consumer = script(&[Pop, Pop], &[Pop]).consumer();
    check_on(
        roomy,
        [
            script(&[Push], &[Push, Push]).producer(),
            consumer,
            consumer,
        ],
    );
}

#[test]
fn shared_producers_against_sole_consumer() {
    let producer = script(&[Push, Push], &[Push]).producer();
    let consumer = script(&[PopBatch(4)], &[Pop]).consumer();
    check_to(
        Depth::TwoPreemptions,
        roomier,
        [producer, producer, consumer],
    );
}

#[test]
fn shared_producer_against_shared_consumer() {
    let producer = script(&[CloneProducer, Push, Push], &[Push, Push]).producer();
    let consumer = script(&[CloneConsumer, Pop, Pop], &[Pop, Pop]).consumer();
    check([producer, consumer]);
}

/// Once the other handle is gone, the producer must step over its items with plain stores.
#[test]
fn a_producer_is_left_alone() {
    let stayer = script(&[Push, Push], &[Push]).producer();
    check_on(
        roomy,
        [stayer, script(&[], &[Push, DropProducer]).producer()],
    );
}

/// The other handle can seal the node, and append the next, just before it goes.
#[test]
fn a_producer_is_left_alone_in_a_sealed_node() {
    let stayer = script(&[Push, Push, Push], &[PushBatch(1), Push]).producer();
    let leaver = script(&[], &[Push, DropProducer]).producer();
    check_to(Depth::TwoPreemptions, Queue::new, [stayer, leaver]);
}

#[test]
fn a_consumer_is_left_alone() {
    let stayer = script(&[PushBatch(2), PushBatch(2), Pop, Pop], &[Pop]).consumer();
    check_on(
        roomy,
        [stayer, script(&[], &[Pop, DropConsumer]).consumer()],
    );
}

#[test]
fn a_producer_is_cloned_and_alone_again() {
    let producer = script(&[Push], &[CloneProducer, Push, DropProducer, Push]).producer();
    check_on(roomy, [producer, script(&[Pop], &[Pop, Pop]).consumer()]);
}

#[test]
fn a_consumer_is_cloned_and_alone_again() {
    let consumer = script(&[Pop], &[CloneConsumer, Pop, DropConsumer, Pop]).consumer();
    check_on(roomy, [script(&[Push, Push], &[Push]).producer(), consumer]);
}

/// The handle's lease ends as the other frees the node that it was on.
#[test]
fn a_drop_against_a_scan() {
    let first = script(&[PushBatch(5), Push, Pop, Pop], &[Pop]).consumer();
    let leaver = script(&[Pop, Pop], &[DropConsumer]).consumer();
    assert!(check_on(unpooled, [first, leaver]).freed.len() > 1);
}

#[test]
fn disconnection_comes_after_the_last_item() {
    let producer = script(&[Push], &[Push, DropProducer]).producer();
    check_on(
        roomy,
        [producer, script(&[Pop], &[HasNoProducer, Pop]).consumer()],
    );
}

#[test]
fn a_sole_consumer_counts_beside_a_sole_producer() {
    let producer = script(&[Push, Push], &[Push, Push]).producer();
    check_on(roomy, [producer, script(&[Pop], &[Len, Pop]).consumer()]);
}

#[test]
fn a_sole_producer_counts_beside_a_sole_consumer() {
    let producer = script(&[Push, Push], &[Push, Len]).producer();
    check_on(roomy, [producer, script(&[PopBatch(2)], &[Pop]).consumer()]);
}
