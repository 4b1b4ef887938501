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

/// Defines methods that both queues have.
macro_rules! either {
    ($($(#[$attribute:meta])* fn $name:ident($($item:ident: $type:ty)?) -> $result:ty;)*) => {$(
        $(#[$attribute])*
        #[inline]
        pub(crate) fn $name(&self $(, $item: $type)?) -> $result {
            match self {
                Self::Ring(ring) => ring.$name($($item)?),
                Self::List(list) => list.$name($($item)?),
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

    /// Like `offer`, but makes room: after `Done`, `unsent` holds any item that it displaced.
    pub(crate) fn force(&self, unsent: &mut Option<T>) -> Pushed {
        match self {
            Self::Ring(ring) => ring.force(unsent),
            Self::List(list) => list.offer(unsent),
        }
    }

    pub(crate) fn capacity(&self) -> Option<usize> {
        match self {
            Self::Ring(ring) => Some(ring.capacity()),
            Self::List(_) => None,
        }
    }

    either! {
        /// Moves the item out of `unsent` if it is `Done`.
        fn offer(unsent: &mut Option<T>) -> Pushed;
        /// Moves the oldest item into `received`, which is `None`, if it is `Done`.
        fn pop_into(received: &mut Option<T>) -> Popped;
        /// How many items had been popped at some moment of the call, wrapping.
        fn popped() -> usize;
        /// Returns whether this call closed it.
        fn close() -> bool;
        fn is_closed() -> bool;
        fn len() -> usize;
        fn is_empty() -> bool;
        /// Whether a pop would get any answer but "empty".
        fn can_pop() -> bool;
    }
}
