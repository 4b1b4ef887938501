//! Either of the two queues, behind one interface. A `ConcurrentQueue` is one, and a channel has one.
//!
//! Callers lend an `Option` for the item, because each move may copy it, and take its size in stack.

use crate::array_queue::ArrayQueue;
use crate::outcome::{Popped, Pushed};
use crate::queue::Queue;
use crate::sync::const_fn;

#[allow(
    clippy::large_enum_variant,
    reason = "a small ring is to be quick to make"
)]
pub(crate) enum Store<T> {
    Ring(ArrayQueue<T>),
    List(Queue<T>),
}

/// Defines methods that both queues have. Those that move no item are of the ring's field `raw`.
macro_rules! either {
    ($($(#[$attribute:meta])* fn $name:ident($($item:ident: $type:ty)?) -> $result:ty $(, of $raw:ident)?;)*) => {$(
        $(#[$attribute])*
        #[inline]
        pub(crate) fn $name(&self $(, $item: $type)?) -> $result {
            match self {
                Self::Ring(ring) => ring$(.$raw)?.$name($($item)?),
                Self::List(list) => list.$name($($item)?),
            }
        }
    )*};
}

impl<T> Store<T> {
    #[inline]
    #[track_caller]
    pub(crate) fn bounded(capacity: usize, threads: usize) -> Self {
        Self::Ring(ArrayQueue::with_threads(capacity, threads))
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
        fn popped() -> usize, of raw;
        /// Returns whether this call closed it.
        fn close() -> bool, of raw;
        fn is_closed() -> bool, of raw;
        fn len() -> usize;
        fn is_empty() -> bool;
        /// Whether a pop would get any answer but "empty".
        fn can_pop() -> bool, of raw;
    }
}
