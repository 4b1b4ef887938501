//! A multi-producer, multi-consumer channel over the lock-free [`Queue`](crate::Queue).
//!
//! The names, signatures and errors are crossbeam-channel's, without `select`, the timer channels
//! and capacity 0. Either end also works from async code, on any executor.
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
//! - Messages arrive in the order in which they were sent, each at one receiver.
//! - [`Sender::try_send`] and [`Receiver::try_recv`] are lock-free, waking included. They make no
//!   system call unless they have a sleeper to wake.
//! - Each send wakes one waiting receiver, and each receive one waiting sender, in rotation. If a
//!   thread stalls halfway through waking, a later one finishes the job. (Off Linux, not if it
//!   stalls inside `Thread::unpark`.) A waiter that stalls holds back only its own wake-up.
//! - A waiter that times out, or whose future is dropped, loses neither a message nor a wake-up.
//! - A preallocated [`bounded`] channel never calls the allocator, even to block.

mod buffer;
mod error;
mod future;
mod iter;
mod receiver;
mod sender;
mod shared;
pub(crate) mod wait;

pub use error::{
    RecvError, RecvTimeoutError, SendError, SendTimeoutError, TryRecvError, TrySendError,
};
pub use future::{RecvFut, SendFut};
pub use iter::{IntoIter, Iter, TryIter};
pub use receiver::Receiver;
pub use sender::Sender;

use crate::sync::Arc;
use buffer::Buffer;
use shared::Shared;

/// The most that [`bounded`] preallocates for, in bytes of messages: 64 MiB.
///
/// A message smaller than 8 bytes counts as 8.
pub const PREALLOCATION_LIMIT: usize = 64 << 20;

/// Creates a channel that holds any number of messages, so that sending never waits.
///
/// ```
/// let (sender, receiver) = hazq::channel::unbounded();
/// sender.send("first").unwrap();
/// sender.send("second").unwrap();
/// assert_eq!(receiver.recv(), Ok("first"));
/// ```
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    connect(Shared::new(Buffer::on_demand(None), 0))
}

/// Creates a channel that holds at most `capacity` messages.
///
/// It is preallocated, as by [`bounded_for_threads`], for 8 threads. If
/// `capacity` messages take more than [`PREALLOCATION_LIMIT`], it starts empty and grows on demand.
///
/// # Panics
///
/// If `capacity` is 0: rendezvous channels are unsupported.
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
        return connect(Shared::new(Buffer::on_demand(Some(capacity)), 0));
    }
    bounded_for_threads(capacity, buffer::DEFAULT_THREADS)
}

/// Creates a channel that holds at most `capacity` messages, and preallocates it whatever its size.
///
/// While at most `threads` threads use it, each of which has called
/// [`prepare_thread`](crate::prepare_thread), no send or receive calls the allocator. A pending
/// future counts as a thread. With more, the channel still works, and allocates what it lacks.
///
/// # Panics
///
/// If `capacity` is 0, or the memory needed exceeds `isize::MAX` bytes.
///
/// ```
/// let (sender, receiver) = hazq::channel::bounded_for_threads(1024, 32);
/// hazq::prepare_thread();
/// sender.send(1.5).unwrap();
/// assert_eq!(receiver.recv(), Ok(1.5));
/// ```
#[track_caller]
pub fn bounded_for_threads<T>(capacity: usize, threads: usize) -> (Sender<T>, Receiver<T>) {
    assert!(
        capacity != 0,
        "a channel of capacity 0 (rendezvous) is unsupported: use a capacity of 1 or more"
    );
    connect(Shared::new(
        Buffer::preallocated(capacity, threads),
        threads,
    ))
}

fn connect<T>(shared: Shared<T>) -> (Sender<T>, Receiver<T>) {
    let shared = Arc::new(shared);
    let sender = Sender {
        shared: Arc::clone(&shared),
    };
    (sender, Receiver { shared })
}
