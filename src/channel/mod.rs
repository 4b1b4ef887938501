//! A multi-producer, multi-consumer channel, for threads and async tasks in any mix.
//!
//! It has all the names, signatures and errors of crossbeam-channel, [`select!`] included, and adds
//! futures, batches, [`close`](Sender::close) and [`force_send`](Sender::force_send).
//!
//! ```
//! use hazq::channel;
//!
//! let (sender, receiver) = channel::bounded(4);
//! std::thread::spawn(move || {
//!     for number in 1..=100 {
//!         sender.send(number).unwrap();
//!     }
//! });
//! // Ends once the sender is gone and all that it sent has arrived.
//! assert_eq!(receiver.iter().sum::<u32>(), 5050);
//! ```
//!
//! # Guarantees
//!
//! - Messages arrive in the order in which they were sent, each at one receiver. Cloned receivers
//!   compete for them: for a copy each, use `hazq::broadcast`.
//! - Except at capacity 0, [`Sender::try_send`] and [`Receiver::try_recv`] are lock-free, waking
//!   included, whoever else waits or selects. They make no system call unless they have a sleeper
//!   to wake.
//! - Waiters are woken oldest first. One that is beaten to its message is owed the next, so no
//!   thread starves beside other threads that block.
//! - A waiter that times out, or whose future is dropped, loses neither a message nor a wake-up.
//! - No send or receive on a preallocated [`bounded`] channel calls the allocator, even to block.

// | File | Job |
// |---|---|
// | `sender`, `receiver`, `iter`, `future`, `stream`, `error` | the public types |
// | `source` | what a receiver reads: a channel or a timer |
// | `shared` | an attempt and its wake-up; blocking; closing; counting the ends |
// | `buffer` | the messages: a ring, a linked queue or nothing |
// | `rendezvous` | capacity 0 |
// | `select` | waiting for the first of several operations |
// | `timer` | `after`, `at`, `tick` and `never` |
// | `wait` | the wait list, who goes next, and when to sleep |

mod buffer;
mod error;
mod future;
mod iter;
mod receiver;
mod rendezvous;
mod select;
mod sender;
mod shared;
mod source;
#[cfg(feature = "futures")]
mod stream;
mod timer;
pub(crate) mod wait;

pub use error::{
    ReadyTimeoutError, RecvError, RecvTimeoutError, SelectTimeoutError, SendError,
    SendTimeoutError, TryReadyError, TryRecvError, TrySelectError, TrySendError,
};
pub use future::{RecvBatchFut, RecvFut, SendFut};
pub use iter::{Drain, IntoIter, Iter, TryIter};
pub use receiver::Receiver;
#[doc(hidden)]
pub use select::macros as __select;
pub use select::{Select, SelectedOperation};
pub use sender::{Sender, Unsent, WeakSender};
#[cfg(feature = "futures")]
pub use stream::{RecvStream, SendSink};
pub use timer::{after, at, never, tick};

#[doc(inline)]
pub use crate::{__hazq_select as select, __hazq_select_biased as select_biased};

use crate::sync::Arc;
use buffer::Buffer;
use shared::Channel;
use source::Source;

/// The most that [`bounded`] preallocates for, in bytes of messages: 64 MiB.
///
/// A message smaller than 8 bytes counts as 8.
pub const PREALLOCATION_LIMIT: usize = 64 << 20;

/// Four times as many as Linux allows. Their places in the wait list take 640 MiB.
const MOST_THREADS: usize = 1 << 24;

/// Creates a channel that holds any number of messages, so that sending never waits.
///
/// ```
/// let (sender, receiver) = hazq::channel::unbounded();
/// sender.send("first").unwrap();
/// sender.send("second").unwrap();
/// assert_eq!(receiver.recv(), Ok("first"));
/// ```
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    connect(Buffer::on_demand(None))
}

/// Creates a channel that holds at most `capacity` messages.
///
/// It is preallocated, as by [`bounded_for_threads`], for 8 threads. If `capacity` messages
/// take more than [`PREALLOCATION_LIMIT`], it starts empty and grows on demand.
///
/// A `capacity` of 0 makes a rendezvous, where each send waits for a receive. That alone of all
/// channels takes a lock in every call, and allocates for each message.
///
/// ```
/// use hazq::channel::{self, TrySendError};
///
/// let (sender, receiver) = channel::bounded(1);
/// assert_eq!(sender.try_send('a'), Ok(()));
/// assert_eq!(sender.try_send('b'), Err(TrySendError::Full('b')));
/// assert_eq!(receiver.recv(), Ok('a'));
/// ```
#[track_caller]
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    if capacity > PREALLOCATION_LIMIT / size_of::<T>().max(8) {
        return on_demand(capacity);
    }
    bounded_for_threads(capacity, crate::ArrayQueue::<T>::DEFAULT_THREADS)
}

/// Creates a channel that holds at most `capacity` messages, and preallocates it whatever its size.
///
/// While at most `threads` threads use it at once, no send or receive calls the allocator. A pending
/// future counts as a thread. With more, the channel still works, and allocates what it lacks.
///
/// # Panics
///
/// If `threads` is more than 2<sup>24</sup>, or the memory cannot be allocated.
///
/// ```
/// let (sender, receiver) = hazq::channel::bounded_for_threads(1024, 32);
/// sender.send(1.5).unwrap();
/// assert_eq!(receiver.recv(), Ok(1.5));
/// ```
#[track_caller]
pub fn bounded_for_threads<T>(capacity: usize, threads: usize) -> (Sender<T>, Receiver<T>) {
    assert!(
        threads <= MOST_THREADS,
        "a channel is made for at most 2^24 threads"
    );
    let (sender, receiver) = connect(Buffer::preallocated(capacity, threads));
    // A rendezvous allocates anyway.
    if capacity > 0 {
        sender.shared.waiters.reserve(threads);
    }
    (sender, receiver)
}

/// A bounded channel that starts empty and grows.
pub(crate) fn on_demand<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    connect(Buffer::on_demand(Some(capacity)))
}

#[inline]
fn connect<T>(buffer: Buffer<T>) -> (Sender<T>, Receiver<T>) {
    let shared = Arc::new(Channel::new(buffer));
    let source = Source::Channel(Arc::clone(&shared));
    (Sender { shared }, Receiver { source })
}
