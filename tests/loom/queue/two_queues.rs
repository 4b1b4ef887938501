//! Two queues at once. A seat serves one at a time, and the two must agree on one order of events.

use super::race::{check, check_on, script};
use super::roomy;
use super::script::Op::{self, *};

/// The first thread races from the first queue, and the second ends its preparation at the other.
#[track_caller]
fn check_mirrored(first: &'static [Op], second: &'static [Op], race: &'static [Op]) {
    check([script(first, race), script(second, race)]);
}

const PUSH_THEN_POP_THE_OTHER: &[Op] = &[Push, Switch, Pop];

#[test]
fn first_pushes_are_not_both_missed() {
    check_mirrored(&[Len], &[Len, Switch], PUSH_THEN_POP_THE_OTHER);
}

#[test]
fn pushes_within_nodes_are_not_both_missed() {
    check_mirrored(
        &[Push, Len, Switch, Push, Pop, Switch],
        &[Pop, Switch, IsClosed],
        PUSH_THEN_POP_THE_OTHER,
    );
}

#[test]
fn appended_nodes_are_not_both_missed() {
    check_mirrored(
        &[Push, Push, Switch, PushBatch(2), PopBatch(2), Switch],
        &[PopBatch(2), Switch, IsClosed],
        PUSH_THEN_POP_THE_OTHER,
    );
}

#[test]
fn closes_of_unused_queues_are_not_both_missed() {
    check_mirrored(&[Len], &[Len, Switch], &[Close, Switch, IsClosed]);
}

/// The consumer's hazard leaves the second node for another queue, and the node is freed.
#[test]
fn a_consumer_leaves_and_returns() {
    let stayer = script(
        &[PushBatch(5), Len, PopBatch(3), Switch, Push, Switch],
        &[Pop],
    );
    let nodes = check([stayer, script(&[Pop], &[Switch, Pop, Switch, Pop])]);
    assert_eq!(nodes.freed, [0, 1]);
}

/// The producer gives up its run of cells with its seat.
#[test]
fn a_producer_leaves_and_returns() {
    let producer = script(
        &[Switch, Push, Switch, Push, Push, Push],
        &[Switch, Push, Switch, Push],
    );
    check_on(roomy, [producer, script(&[Len], &[Len])]);
}

/// The consumer returns to the queue until it has the resident seat. It then moves that seat into
/// the second node and out again, as the other consumer frees the node.
#[test]
fn free_against_a_resident_seat() {
    #[rustfmt::skip]
    const BECOME_RESIDENT: &[Op] = &[
        PushBatch(5), IsClosed,
        Switch, Push, IsEmpty, Switch, IsEmpty,
        Switch, IsEmpty, Switch, Pop,
    ];
    let resident = script(BECOME_RESIDENT, &[Pop]);
    let nodes = check([resident, script(&[PopBatch(3)], &[Pop])]);
    assert_eq!(nodes.freed, [0, 1]);
}
