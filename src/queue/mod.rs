//! A Michael-Scott queue in which each node holds many items.
//!
//! The list is the classic one: a head, a tail that may lag, nodes appended by CAS, and every thread
//! helps to move the tail. Inside a node the same idea repeats. A producer writes its value to a
//! *cell* that it has reserved, and then publishes the cell in the node's first empty *link*. A push
//! that is half done has no place in the order yet, so nobody ever waits for one.
//!
//! # Invariants
//!
//! 1. A link is written once in each use of its node, and links are filled in order. The queue's
//!    items are those that the filled links name, from the head node's `taken` on.
//! 2. A node gets a successor only after a `SEALED` link, and the successor's first link is filled
//!    before it is appended.
//! 3. The tail is the last node or the one before it, and never a node that the head has left.
//! 4. A call reaches a node only through a *cursor*, whose hazard is on that node. A node is reused
//!    or freed only after the head has left it, and a later scan has found no hazard on it.
//! 5. A cursor has one user at a time, who runs no user code and does not call the allocator while
//!    using it. So the allocator, an iterator or a destructor may itself use the queue.
//!
//! # Linearization points
//!
//! | operation | takes effect at |
//! |---|---|
//! | push, close | the write that fills a link, or the CAS that appends a node |
//! | pop | the write that moves `taken` past the item |
//! | pop that finds nothing | the load that finds the link at `taken` empty, or a sealed node without a successor |
//! | `len` | the count of one end, made between two equal counts of the other |
//!
//! All are `SeqCst`, except that the only handle of an owned end writes with a release store.
//!
//! # Files
//!
//! | file | job |
//! |---|---|
//! | `api`, `traits`, `split` | the entry points: `Queue`, `Producer` and `Consumer` |
//! | `push`, `pop`, `batch`, `len`, `tail` | the operations, each written once over a cursor |
//! | `cursor`, `contention` | a place at one end of the list, and when to pause after a lost race |
//! | `access/` | the three ways to come by a cursor, and the scan of their hazards |
//! | `node/`, `link` | the memory of a node, and who may touch what |
//! | `pool`, `retired`, `sizing` | reusing, freeing and sizing nodes |

mod access;
mod api;
mod batch;
mod contention;
mod cursor;
mod len;
mod link;
mod node;
mod pool;
mod pop;
mod push;
mod retired;
mod sizing;
mod split;
mod tail;
mod traits;

use std::marker::PhantomData;

use self::access::Ends;
pub use self::access::prepare_thread;
use self::node::Header;
use self::pool::Pool;
pub(crate) use self::pop::Vacant;
pub use self::split::{Consumer, Producer};
pub use self::traits::IntoIter;
use crate::hazard::AtomicTagged;
use crate::sync::AtomicPtr;

/// An unbounded, lock-free, first-in first-out queue for any number of producers and consumers.
///
/// - **Linearizable.** Each push and pop takes effect at one moment of its call, and
///   [`pop`](Self::pop) returns `None` only if the queue was empty at such a moment.
/// - **Lock-free.** A thread that is stopped anywhere in an operation holds up no other thread.
///   The queue never yields. It calls the allocator when it grows or shrinks, which
///   [`with_capacity`](Self::with_capacity) rules out, and otherwise makes no system call. On
///   processors other than x86_64 and aarch64, see [`AtomicTagged::is_lock_free`].
/// - **No surprises.** Items are stored inline, and the queue runs no destructor but theirs.
///
/// It has all of the interface of crossbeam's `SegQueue`. Where an end has one owner,
/// [`split`](Self::split) is faster still. It must not be used from a signal handler.
///
/// ```
/// use hazq::Queue;
///
/// let queue = Queue::new();
/// std::thread::scope(|scope| {
///     scope.spawn(|| queue.push(1));
///     scope.spawn(|| queue.push(2));
/// });
/// assert_eq!(queue.into_iter().sum::<i32>(), 3);
/// ```
///
/// Threads can share a queue whenever its items can be sent between them,
///
/// ```
/// let queue = hazq::Queue::<std::cell::Cell<u8>>::new();
/// std::thread::scope(|scope| drop(scope.spawn(|| queue.len())));
/// ```
///
/// and not otherwise:
///
/// ```compile_fail,E0277
/// let queue = hazq::Queue::<std::rc::Rc<u8>>::new();
/// std::thread::scope(|scope| drop(scope.spawn(|| queue.len())));
/// ```
pub struct Queue<T> {
    ends: Ends,
    /// The oldest node. The tag is the number of items that came before it, so no two are equal.
    head: AtomicTagged<Header>,
    tail: AtomicPtr<Header>,
    pool: Pool<T>,
    items: PhantomData<T>,
}

/// How far the wrapping count `to` is ahead of `from`; 0 if it is behind.
fn distance(from: usize, to: usize) -> usize {
    (to.wrapping_sub(from) as isize).max(0) as usize
}

// Mounted here, so that the models can choose each thread's way in.
#[cfg(all(test, loom))]
#[path = "../../tests/loom/queue/mod.rs"]
mod models;
