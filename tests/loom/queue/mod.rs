//! Models of the queue. Each is a script for each thread, and passes if loom finds just the
//! outcomes that the scripts can have on a `VecDeque`, with no item or node left over.
//!
//! Nodes have two cells here, and the pool has one place. So a queue's first node is reused once it
//! is retired and unprotected, and its second is freed. A cursor moves to a new node only at the
//! operation after the one that appended it. No script is long enough to earn a cached cursor, so
//! scripts ask for one.

mod item;
mod race;
mod script;
mod subject;

mod batches;
mod grants;
mod owned_ends;
mod reclamation;
mod refusals;
mod retired_list;
mod shared_cursors;
mod single_items;
mod three_threads;
mod two_queues;

use self::item::Item;
use super::Queue;
use super::sizing::{Plan, RunLimits};

/// A queue whose nodes have five cells: enough for two producers to hold runs in one.
fn roomy() -> Queue<Item> {
    preallocated(5, 2)
}

/// Enough for two handles to earn their cursors first.
fn roomier() -> Queue<Item> {
    preallocated(9, 2)
}

/// A queue whose runs are long enough for an append to reserve the rest of one.
fn with_long_runs() -> Queue<Item> {
    preallocated(4, 3)
}

fn preallocated(capacity: usize, longest_run: usize) -> Queue<Item> {
    let plan = Plan {
        items: 2 * capacity,
        nodes: 3,
        capacity,
        run_limits: RunLimits::unplanned(longest_run),
        cursors: 3,
        kept_cursors: 2,
    };
    Queue::with_plan(plan).unwrap()
}
