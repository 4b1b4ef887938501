//! A Michael-Scott queue in which each node holds many items.
//!
//! The list is the classic one: a head, a tail that may lag, nodes appended by CAS, and every thread
//! helps to move the tail. Inside a node the same idea repeats. A producer writes its value to a
//! cell that it has reserved, and then publishes the cell in the node's first empty link. A push
//! that is half done has no place in the order yet, so nobody ever waits for one.
//!
//! | word | meaning |
//! |---|---|
//! | cell | room for one item in a node |
//! | link | one entry of a node's order: it names cells, or ends the node |
//! | run | cells that one producer has reserved and not used yet |
//! | cursor | a place at one end of the list: a node, and a producer's run in it |
//! | lease | a cursor and its hazard slot, kept between calls |
//! | guest | a call without a lease, which borrows a slot of the global domain |
//!
//! # Invariants
//!
//! 1. A link is written once in each use of its node, and links are filled in order. The queue's
//!    items are those that the filled links name, from the head node's `taken` on.
//! 2. A node's successor counts only once the node has a `SEALED` link. It is appended either after
//!    that, with its first link filled, or earlier and empty, by a push that has succeeded. So
//!    every new node means that some call has taken effect.
//! 3. The tail is the first node that is not sealed or the one before it, and never a node that the
//!    head has left. The tag of each counts the items before its node.
//! 4. A call reaches a node only while its slot protects that node. A node is reused or freed only
//!    after the head has left it, and a later scan has found no slot that protects it.
//! 5. A cursor has one user at a time, who runs no user code and does not call the allocator while
//!    using it. So the allocator, an iterator or a destructor may itself use the queue.
//!
//! # Linearization points
//!
//! | operation | takes effect at |
//! |---|---|
//! | push, close | the write that fills a link, or the CAS that appends a node after a sealed one |
//! | pop | the write that moves `taken` past the item |
//! | pop that finds nothing | the load that finds the link at `taken` empty, or a sealed node without a successor |
//! | `len` | the count of one end, made between two equal counts of the other |
//!
//! All are `SeqCst`, except that the only handle of an owned end writes with a release store.
//!
//! # Files
//!
//! Only the entry points and the fast paths know the type of the items. The rest copies bytes, and is compiled once.
//!
//! | file | job |
//! |---|---|
//! | `api`, `traits`, `single`, `batch`, `split/` | the entry points: `Queue`, `Producer` and `Consumer` |
//! | `push`, `pop`, `len` | the operations: a fast path within one node, and a slow path |
//! | `list`, `tail` | the head and the tail, and adding nodes |
//! | `access/` | how a call comes by a cursor and a slot |
//! | `node/`, `link` | the memory of a node, and who may touch what |
//! | `mock` | what stands in for the list in a dependent's loom models |
//! | `pool`, `sizing` | reusing, freeing and sizing nodes |

mod access;
mod api;
mod batch;
mod len;
mod link;
mod list;
#[cfg(all(loom, feature = "loom", not(test)))]
mod mock;
mod node;
mod pool;
mod pop;
mod push;
mod single;
mod sizing;
mod split;
mod tail;
mod traits;

use core::marker::PhantomData;

#[cfg(not(all(loom, feature = "loom", not(test))))]
use self::list::List;
#[cfg(all(loom, feature = "loom", not(test)))]
use self::mock::List;
pub use self::split::{Consumer, Producer};
pub use self::traits::IntoIter;
use crate::outcome::Popped;

/// An unbounded, lock-free, first-in first-out queue for any number of producers and consumers.
///
/// - **Linearizable.** Each push and pop takes effect at one moment of its call, and
///   [`pop`](Self::pop) returns `None` only if the queue was empty at such a moment.
/// - **Lock-free,** wherever the processor has a double-width compare-and-swap. A thread that is
///   stopped anywhere in an operation holds up no other thread. The queue never yields. It calls
///   the allocator when it grows, shrinks or gets busy, which [`with_capacity`](Self::with_capacity) rules
///   out, and otherwise makes no system call.
/// - **No surprises.** Items are stored inline, and the queue runs no destructor but theirs.
///
/// It has all of the interface of crossbeam's `SegQueue`. Where an end has one owner,
/// [`split`](Self::split) is faster still. A signal handler must not use it, but may use an
/// [`ArrayQueue`](crate::ArrayQueue).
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
    list: List,
    items: Items<T>,
}

/// Owns `T`s, and is invariant, since they go in as well as out through a shared reference.
type Items<T> = PhantomData<(T, fn(T))>;

/// Does the set-up that this thread's first load of an `Atomic` in the global domain would do, and
/// off Linux its first blocking call on a channel. Both allocate. The queues need none.
pub fn prepare_thread() {
    #[cfg(feature = "hazard")]
    drop(crate::hazard::Domain::global().hazard());
    #[cfg(all(feature = "channel", not(target_os = "linux")))]
    drop(std::thread::current());
}

/// How far the wrapping count `to` is ahead of `from`; 0 if it is behind.
fn distance(from: usize, to: usize) -> usize {
    (to.wrapping_sub(from) as isize).max(0) as usize
}

// Mounted here, so that the models can choose each thread's way in.
#[cfg(all(test, loom))]
#[path = "../../tests/loom/queue/mod.rs"]
mod models;
