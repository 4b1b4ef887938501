//! A channel whose every receiver sees every message, or is told how many it missed.
//!
//! ```
//! use hazq::broadcast::{self, TryRecvError};
//!
//! let (sender, mut fast) = broadcast::channel(2);
//! let mut slow = sender.subscribe();
//! for price in [100, 101, 102] {
//!     sender.send(price).unwrap();
//!     assert_eq!(*fast.try_recv().unwrap(), price);
//! }
//! assert_eq!(slow.try_recv().unwrap_err(), TryRecvError::Lagged(1));
//! assert_eq!(*slow.try_recv().unwrap(), 101);
//! assert_eq!(*slow.latest().unwrap(), 102);
//! ```
//!
//! # Guarantees
//!
//! - Every receiver sees the messages in one order, from when it subscribed. It borrows them, so
//!   they need no `Clone`.
//! - [`send`](Sender::send), [`try_recv`](Receiver::try_recv) and [`latest`](Receiver::latest) are
//!   lock-free. A receiver that is frozen, or never drops its [`Ref`], keeps one message and stops
//!   nobody.
//! - They never allocate, unless threads share a sender by reference and more than 9 sends overlap.
//! - Receivers drop no message while a sender lives. See [`Sender::send`] for who does, and when.

// | File | Job |
// |---|---|
// | `sender`, `receiver`, `future`, `error` | the public types, and waiting |
// | `buffer` | the lock-free send and read, and their invariants |
// | `ring` | which cell holds each position |
// | `hazards` | which cells receivers are reading |
// | `spares` | the cells that sends write to |
// | `cells` | the memory |

mod buffer;
mod cells;
mod error;
mod future;
mod hazards;
mod receiver;
mod ring;
mod sender;
mod spares;

use std::panic::{RefUnwindSafe, UnwindSafe};

pub use self::error::{RecvError, RecvTimeoutError, TryRecvError};
pub use self::receiver::{Receiver, Ref};
pub use self::sender::Sender;
pub use crate::channel::SendError;

use self::buffer::Buffer;
use crate::channel::wait::Event;
use crate::sync::{Arc, CachePadded, Counter};

/// Creates a channel that keeps the newest `capacity` messages. With 1, it is a cell for the
/// latest value.
///
/// It allocates room for `capacity` messages and at most 40 more, and for one with each sender
/// and receiver.
///
/// # Panics
///
/// If `capacity` is 0, or the memory cannot be allocated.
#[track_caller]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(capacity != 0, "capacity must be non-zero");
    with_slack(capacity, buffer::slack_for::<T>(capacity))
}

#[track_caller]
pub(crate) fn with_slack<T>(capacity: usize, slack: usize) -> (Sender<T>, Receiver<T>) {
    let Some(buffer) = Buffer::new(capacity, slack) else {
        let size = size_of::<T>();
        panic!("capacity overflow: cannot allocate {capacity} messages of {size} bytes");
    };
    let sender = Sender::new(Arc::new(Feed {
        buffer,
        waiters: CachePadded::default(),
        senders: Counter::new(0),
        receivers: Counter::new(0),
    }));
    let receiver = sender.subscribe();
    (sender, receiver)
}

struct Feed<T> {
    buffer: Buffer<T>,
    waiters: CachePadded<Event>,
    senders: Counter,
    receivers: Counter,
}

// A destructor that panics leaves the channel whole. The messages are shared, as in an `Arc`.
impl<T: RefUnwindSafe> UnwindSafe for Feed<T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for Feed<T> {}
