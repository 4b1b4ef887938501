//! Models of the queue. Each is a script for each thread, and passes if loom finds just the
//! outcomes that the scripts can have on a `VecDeque`, with no item or node left over.
//!
//! Nodes have two cells here, and the shelf has one place. So a queue's first node is reused once
//! it is retired and unprotected, and its second is freed. A thread keeps one seat at each end,
//! which moves to a new node only at the operation after the one that appended it.

mod item;
mod race;
mod script;

mod batches;
mod bounds;
mod reclamation;
mod single_items;
mod three_threads;
mod two_queues;

use self::item::Item;
use crate::queue::Queue;

/// A queue whose nodes have five cells: enough for two producers to hold runs in one.
fn roomy() -> Queue<Item> {
    Queue::with_capacity_for_threads(10, 1)
}
