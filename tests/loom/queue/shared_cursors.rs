//! Occasional calls that race for the cursors of one end.

use super::race::{check_on, check_to, script};
use super::roomy;
use super::script::Op::*;
use crate::models::Depth;
use crate::queue::Queue;

#[test]
fn two_pops_race_for_a_cursor() {
    check_on(
        roomy,
        [
            script(&[PushBatch(2), IsEmpty], &[Pop]),
            script(&[], &[Pop]),
        ],
    );
}

/// Whichever gets the cursor gets its reserved cell.
#[test]
fn a_push_and_a_count_race_for_a_cursor() {
    check_on(
        roomy,
        [script(&[Push, Push], &[Push]), script(&[], &[IsClosed])],
    );
}

/// The third finds both of the end's own cursors held, and adds more.
#[test]
fn three_calls_at_once() {
    let other = script(&[], &[Pop]);
    let first = script(&[PushBatch(2), IsEmpty], &[Pop]);
    check_to(Depth::TwoPreemptions, Queue::new, [first, other, other]);
}
