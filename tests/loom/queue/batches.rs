//! Links that name several cells, and claims that take several items.

use super::race::{check, check_on, script};
use super::roomy;
use super::script::Op::*;

#[test]
fn batch_against_pops_within_a_node() {
    let producer = script(&[Push, Len], &[PushBatch(2)]);
    check_on(roomy, [producer, script(&[Pop], &[Pop, Pop])]);
}

#[test]
fn batch_against_batch_pop_across_nodes() {
    let producer = script(&[Push, Len], &[PushBatch(3)]);
    check([producer, script(&[Pop], &[PopBatch(3)])]);
}

#[test]
fn batches_race_for_a_link() {
    let first = script(&[Push, Len], &[PushBatch(2)]);
    check_on(roomy, [first, script(&[Len], &[PushBatch(2)])]);
}

#[test]
fn batch_against_push_across_nodes() {
    let first = script(&[Push, Len], &[PushBatch(2)]);
    check([first, script(&[Len], &[Push])]);
}

#[test]
fn pops_split_one_link() {
    let first = script(&[PushBatch(4), IsEmpty], &[PopBatch(2), Pop]);
    check_on(roomy, [first, script(&[IsEmpty], &[Pop, PopBatch(2)])]);
}

#[test]
fn batch_pops_race_across_nodes() {
    let first = script(&[PushBatch(4), IsEmpty], &[PopBatch(3)]);
    check([first, script(&[IsEmpty], &[PopBatch(2)])]);
}
