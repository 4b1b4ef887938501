//! A Michael-Scott queue in which each node holds many items.
//!
//! The list is the classic one: a head, a tail that may lag, nodes appended by CAS, and every thread
//! helps to move the tail. Inside a node the same idea repeats: prepare in private, then publish
//! with one CAS. A half-finished push is invisible, so nobody ever waits for one.
//!
//! | file | job |
//! |---|---|
//! | `api`, `traits` | the entry points |
//! | `node`, `link` | the memory of a node, and who may touch what |
//! | `seat`, `local`, `seating` | the node and the hazard that a thread keeps between calls |
//! | `push`, `pop`, `batch`, `len` | the operations |
//! | `run`, `tail` | a producer's reserved cells, and its way to the last node |
//! | `contention` | when to pause after a lost race |
//! | `pool`, `surplus`, `sizing` | reusing, freeing and sizing nodes |

mod api;
mod batch;
mod contention;
mod len;
mod link;
mod local;
mod node;
mod pool;
mod pop;
mod push;
mod run;
mod seat;
mod seating;
mod sizing;
mod surplus;
mod tail;
mod traits;

use std::marker::PhantomData;

pub use self::local::prepare_thread;
use self::node::Header;
use self::pool::Pool;
pub(crate) use self::pop::Vacant;
pub(crate) use self::push::Refused;
use self::seating::Seating;
pub use self::traits::IntoIter;
use crate::hazard::AtomicTagged;
use crate::sync::AtomicPtr;

/// An unbounded, lock-free, first-in first-out queue for any number of producers and consumers.
///
/// - **Linearizable.** Each push and pop takes effect at one moment of its call, and
///   [`pop`](Self::pop) returns `None` only if the queue was empty at such a moment.
/// - **Lock-free.** A thread that is stopped anywhere in an operation holds up no other thread.
///   The queue makes no system call and never yields. It calls the allocator when it grows or
///   shrinks, which [`with_capacity`](Self::with_capacity) rules out.
/// - **No surprises.** Items are stored inline, and the queue runs no destructor but theirs.
///
/// It has all of the interface of crossbeam's `SegQueue`. It must not be used from a signal handler.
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
// What every operation reads comes first, on one cache line.
#[repr(C)]
pub struct Queue<T> {
    /// The oldest node. The tag is the number of items that came before it, so no two are equal.
    head: AtomicTagged<Header>,
    /// The newest node, or the one before it. Never a retired one.
    tail: AtomicPtr<Header>,
    seating: Seating<T>,
    pool: Pool<T>,
    items: PhantomData<T>,
}

/// How far the wrapping count `to` is ahead of `from`; 0 if it is behind.
fn distance(from: usize, to: usize) -> usize {
    (to.wrapping_sub(from) as isize).max(0) as usize
}
