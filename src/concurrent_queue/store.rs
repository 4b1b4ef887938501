//! Either of the two queues, behind one interface. A `ConcurrentQueue` is one, and a channel has one.
//!
//! Callers lend an `Option` for the item, because each move may copy it, and take its size in stack.

use crate::array_queue::Ring;
use crate::outcome::{Popped, Pushed};
use crate::queue::Queue;
use crate::sync::const_fn;

/// How many threads a ring is made for, unless it is told.
pub(crate) const DEFAULT_THREADS: usize = Ring::<()>::DEFAULT_THREADS;

#[allow(
    clippy::large_enum_variant,
    reason = "a small ring is to be quick to make"
)]
pub(crate) enum Store<T> {
    Ring(Ring<T>),
    List(Queue<T>),
}

/// Defines methods that both queues have, and that take no argument.
macro_rules! either {
    ($($(#[$attribute:meta])* fn $name:ident -> $result:ty;)*) => {$(
        $(#[$attribute])*
        #[inline]
        pub(crate) fn $name(&self) -> $result {
            match self {
                Self::Ring(ring) => ring.$name(),
                Self::List(list) => list.$name(),
            }
        }
    )*};
}

impl<T> Store<T> {
    #[inline]
    #[track_caller]
    pub(crate) fn bounded(capacity: usize, threads: usize) -> Self {
        Self::Ring(Ring::new(capacity, threads))
    }

    const_fn! {
        pub(crate) const fn unbounded() -> Self {
            Self::List(Queue::new())
        }
    }

    /// Moves the item out of `unsent` if it is `Done`.
    #[inline]
    pub(crate) fn push(&self, unsent: &mut Option<T>) -> Pushed {
        match self {
            Self::Ring(ring) => ring.offer(unsent),
            Self::List(list) => {
                let item = unsent.take().expect("this send has already completed");
                let Err(item) = list.push_unless_closed(item) else {
                    return Pushed::Done;
                };
                *unsent = Some(item);
                Pushed::Closed
            }
        }
    }

    /// Like `push`, but makes room: after `Done`, `unsent` holds any item that it displaced.
    pub(crate) fn force(&self, unsent: &mut Option<T>) -> Pushed {
        match self {
            Self::Ring(ring) => ring.force(unsent),
            Self::List(_) => self.push(unsent),
        }
    }

    /// Moves the oldest item into `received`, which is `None`, if it is `Done`.
    #[inline]
    pub(crate) fn pop(&self, received: &mut Option<T>) -> Popped {
        match self {
            Self::Ring(ring) => ring.pop_into(received),
            Self::List(list) => match list.pop_or_reason() {
                Ok(item) => {
                    *received = Some(item);
                    Popped::Done
                }
                Err(reason) => reason,
            },
        }
    }

    pub(crate) fn capacity(&self) -> Option<usize> {
        match self {
            Self::Ring(ring) => Some(ring.capacity()),
            Self::List(_) => None,
        }
    }

    /// How many items had been popped at some moment of the call, wrapping.
    pub(crate) fn popped(&self) -> usize {
        match self {
            Self::Ring(ring) => ring.popped() as usize,
            Self::List(list) => list.popped(),
        }
    }

    either! {
        /// Returns whether this call closed it.
        fn close -> bool;
        fn is_closed -> bool;
        fn len -> usize;
        fn is_empty -> bool;
        /// Whether a pop would get any answer but "empty".
        fn can_pop -> bool;
    }
}
