//! Models of the queue. Each is a script for each thread, and passes if loom finds just the
//! outcomes that the scripts can have on a `VecDeque`, with no item or node left over.
//!
//! Nodes have two cells here, one is kept for reuse, and the domain has two slots for guests. So a
//! queue's first node is reused once it is retired and unprotected. No script is long enough to be given a lease, so scripts ask for one.

mod item;
mod race;
mod script;
mod subject;

mod batches;
mod early_nodes;
mod leases;
mod owned_ends;
mod reclamation;
mod refusals;
mod single_items;
mod three_threads;
mod two_queues;

use self::item::Item;
use super::sizing::Plan;
use super::{Items, List, Queue};

/// A queue that keeps no node, so that each retirement scans and frees.
fn unpooled() -> Queue<Item> {
    let mut sizing = Queue::<Item>::SIZING;
    sizing.kept_nodes = 0;
    Queue {
        list: List::new(sizing),
        items: Items::default(),
    }
}

/// A queue whose nodes have five cells: enough for two producers to hold runs in one.
fn roomy() -> Queue<Item> {
    preallocated(5)
}

/// Enough for two handles to get their leases first.
fn roomier() -> Queue<Item> {
    preallocated(9)
}

fn preallocated(capacity: usize) -> Queue<Item> {
    let plan = Plan {
        nodes: 3,
        capacity,
        batch: 2,
        calls: 1,
        leases: 2,
        prepares_early: true,
    };
    Queue {
        list: List::with_plan(Queue::<Item>::SIZING, plan).unwrap(),
        items: Items::default(),
    }
}
