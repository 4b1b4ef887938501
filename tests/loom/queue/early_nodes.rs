//! A node that is appended empty, by the push that takes the middle cell of the one before it.

use super::item::Item;
use super::race::{Script, check_to, script};
use super::script::Op::*;
use crate::models::Depth;
use crate::queue::{Items, List, Queue};

/// A queue in which every node counts as large.
fn eager() -> Queue<Item> {
    let mut sizing = Queue::<Item>::SIZING;
    sizing.large = 0;
    Queue {
        list: List::new(sizing),
        items: Items::default(),
    }
}

/// Its push takes the second of the first node's two cells.
fn preparer() -> Script {
    script(&[Push], &[Push])
}

#[track_caller]
fn check_beside(other: Script) -> Vec<usize> {
    let scripts = [preparer(), other];
    check_to(Depth::ThreePreemptions, eager, scripts.map(Script::leased));
    check_to(Depth::ThreePreemptions, eager, scripts).allocated
}

#[test]
fn a_consumer_does_not_go_on_to_it_early() {
    assert_eq!(check_beside(script(&[Pop], &[Pop, Pop, Len])), [1]);
}

/// The other push finds the node full, and appends one with its item or uses the empty one.
#[test]
fn it_races_with_a_push_that_needs_a_node() {
    assert!(check_beside(script(&[Len], &[Push])).contains(&2));
}

#[test]
fn it_races_with_a_close() {
    let producer = script(&[Push], &[PushUnlessClosed]);
    let closer = script(&[Pop], &[Close, PopOrReason]);
    check_to(Depth::ThreePreemptions, eager, [producer, closer]);
}

/// The producer seals the first node, and the consumer can reach the next before its first item does.
#[test]
fn a_consumer_finds_it_empty() {
    let producer = script(&[Push, Push], &[Push]);
    let scripts = [producer, script(&[PopBatch(2)], &[Pop, Len])];
    check_to(Depth::ThreePreemptions, eager, scripts);
}
