//! Two queues at once. They must agree on one order of events.

use super::race::{check, check_to, script};
use super::script::Op::{self, *};
use crate::models::Depth;
use crate::queue::Queue;

/// The first thread races from the first queue, and the second ends its preparation at the other.
#[track_caller]
fn check_mirrored(first: &'static [Op], second: &'static [Op], race: &'static [Op]) {
    // A guest's slot is taken by a `SeqCst` exchange, which would hide a weaker ordering before it.
    const LEASES: &[Op] = &[LeaseFront, LeaseBack, Switch, LeaseFront, LeaseBack, Switch];
    for start in [&[], LEASES] {
        let scripts = [first, second].map(|prepare| script([start, prepare].concat().leak(), race));
        check_to(Depth::ThreePreemptions, Queue::new, scripts);
    }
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
    let race = &[Close, Switch, IsClosed];
    let first = script(&[LeaseBack], race);
    check([first, script(&[Switch, LeaseBack], race)]);
}
