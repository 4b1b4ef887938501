//! A replacement for the crate `concurrent-queue`: a queue that is bounded or not, and can be closed.
//!
//! Every name of that crate is here. A bounded queue is an [`ArrayQueue`] inside,
//! and an unbounded one a [`Queue`](crate::Queue), with their guarantees and their use of memory.
//!
//! ```
//! use hazq::concurrent_queue::{ConcurrentQueue, PopError, PushError};
//!
//! static JOBS: ConcurrentQueue<u32> = ConcurrentQueue::unbounded();
//!
//! assert_eq!(JOBS.push(1), Ok(()));
//! JOBS.close();
//! assert_eq!(JOBS.push(2), Err(PushError::Closed(2)));
//! assert_eq!([JOBS.pop(), JOBS.pop()], [Ok(1), Err(PopError::Closed)]);
//! ```

mod error;
pub(crate) mod store;

use core::fmt;
use core::sync::atomic::Ordering::SeqCst;

pub use self::error::{ForcePushError, PopError, PushError};
use self::store::Store;
use crate::ArrayQueue;
use crate::outcome::{Popped, Pushed};
use crate::sync::{const_fn, fence};

/// A lock-free, first-in first-out queue for any number of producers and consumers.
///
/// As in `concurrent-queue`, a call that reports "empty" or "full" has looked after a `SeqCst`
/// fence. So a thread may announce that it is about to sleep, and then try once more.
pub struct ConcurrentQueue<T>(Store<T>);

impl<T> ConcurrentQueue<T> {
    /// Creates a queue that holds exactly `capacity` items, and allocates the room for them.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0, or the memory cannot be allocated.
    #[track_caller]
    pub fn bounded(capacity: usize) -> Self {
        assert!(capacity > 0, "capacity must be positive");
        Self(Store::bounded(capacity, ArrayQueue::<T>::DEFAULT_THREADS))
    }

    const_fn! {
        /// Creates a queue that grows as needed. This allocates nothing, and works in a `static`.
        pub const fn unbounded() -> Self {
            Self(Store::unbounded())
        }
    }

    /// Adds `value` at the back.
    ///
    /// # Errors
    ///
    /// If the queue is closed, or else full. The error holds the value.
    #[inline]
    pub fn push(&self, value: T) -> Result<(), PushError<T>> {
        let mut unsent = Some(value);
        let mut pushed = self.0.offer(&mut unsent);
        if pushed == Pushed::Full {
            pushed = self.after_fence(|store| store.offer(&mut unsent));
        }
        match unsent {
            None => Ok(()),
            Some(value) if pushed == Pushed::Full => Err(PushError::Full(value)),
            Some(value) => Err(PushError::Closed(value)),
        }
    }

    /// Adds `value` at the back. If the queue is full, it removes the oldest item in the same
    /// atomic step, and returns that.
    ///
    /// # Errors
    ///
    /// If the queue is closed. The error holds the value.
    pub fn force_push(&self, value: T) -> Result<Option<T>, ForcePushError<T>> {
        let mut in_hand = Some(value);
        match (self.0.force(&mut in_hand), in_hand) {
            (Pushed::Closed, Some(value)) => Err(ForcePushError(value)),
            (_, displaced) => Ok(displaced),
        }
    }

    /// Removes the oldest item.
    ///
    /// # Errors
    ///
    /// If the queue is empty. A closed queue still gives out the items that it has.
    #[inline]
    pub fn pop(&self) -> Result<T, PopError> {
        let mut item = None;
        let mut popped = self.0.pop_into(&mut item);
        if popped == Popped::Empty {
            popped = self.after_fence(|store| store.pop_into(&mut item));
        }
        item.ok_or(match popped {
            Popped::Closed => PopError::Closed,
            _ => PopError::Empty,
        })
    }

    #[inline(never)]
    fn after_fence<R>(&self, retry: impl FnOnce(&Store<T>) -> R) -> R {
        // Partner: the fence, or `SeqCst` read, with which the other end looks for sleepers after
        // its call. Either that sees what our caller announced, or the retry sees that call.
        fence(SeqCst);
        retry(&self.0)
    }

    /// An iterator that pops. It gives `None` whenever the queue is empty, and may go on after that.
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter(self)
    }

    /// Whether the queue held no item, at some moment during the call.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the queue was at its capacity, at some moment during the call.
    #[inline]
    pub fn is_full(&self) -> bool {
        matches!(&self.0, Store::Ring(ring) if ring.is_full())
    }

    /// The number of items, at some moment during the call.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The most items that the queue holds, if it is bounded.
    #[inline]
    pub fn capacity(&self) -> Option<usize> {
        self.0.capacity()
    }

    /// Refuses all later pushes, and returns whether the queue was open until now.
    pub fn close(&self) -> bool {
        self.0.close()
    }

    /// Whether the queue has been closed.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl<T> fmt::Debug for ConcurrentQueue<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("ConcurrentQueue"))
            .field("len", &self.len())
            .field("capacity", &self.capacity())
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

/// Pops from a queue. From [`ConcurrentQueue::try_iter`].
#[must_use = "it pops nothing until it is advanced"]
pub struct TryIter<'a, T>(&'a ConcurrentQueue<T>);

impl<T> Iterator for TryIter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.pop().ok()
    }
}

impl<T> Clone for TryIter<'_, T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<T> fmt::Debug for TryIter<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("TryIter").field(self.0).finish()
    }
}
