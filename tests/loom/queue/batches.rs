//! Links that name several cells, and claims that take several items.

use super::race::{check_both_ways, check_briefly, script};
use super::roomy;
use super::script::Op::*;
use crate::queue::Queue;

#[test]
fn batch_against_pops_within_a_node() {
    let producer = script(&[Push, Len], &[PushBatch(2)]);
    check_both_ways(roomy, [producer, script(&[Pop], &[Pop, Pop])]);
}

#[test]
fn batch_against_batch_pop_across_nodes() {
    let producer = script(&[Push, Len], &[PushBatch(3)]);
    check_both_ways(Queue::new, [producer, script(&[Pop], &[PopBatch(3)])]);
}

#[test]
fn batches_race_for_a_link() {
    let first = script(&[Push, Len], &[PushBatch(2)]);
    check_both_ways(roomy, [first, script(&[Len], &[PushBatch(2)])]);
}

#[test]
fn batch_against_push_across_nodes() {
    let first = script(&[Push, Push], &[PushBatch(2)]);
    check_briefly([first, script(&[Len], &[Push])]);
}

#[test]
fn pops_split_one_link() {
    let first = script(&[PushBatch(4), IsEmpty], &[PopBatch(2), Pop]);
    check_both_ways(roomy, [first, script(&[IsEmpty], &[Pop, PopBatch(2)])]);
}

#[test]
fn batch_pops_race_across_nodes() {
    let first = script(&[PushBatch(4), IsEmpty], &[PopBatch(3)]);
    check_both_ways(Queue::new, [first, script(&[IsEmpty], &[PopBatch(2)])]);
}
