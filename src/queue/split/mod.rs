//! Owned ends: the queue's own push and pop, on a cursor that a handle holds.

mod handle;

use alloc::vec::Vec;
use core::mem::MaybeUninit;
use core::panic::{RefUnwindSafe, UnwindSafe};

pub(super) use self::handle::split;
use self::handle::{BACK, FRONT, Handle};
use super::Queue;

/// A handle to the back of a queue, from [`Queue::split`].
///
/// Clone it for each producer. While it has no clone, a push is a plain store and no
/// compare-and-swap. It does not ask which thread calls, so it is as fast in a task that moves between threads.
/// Cloning and dropping are lock-free, and the items live until the last handle of either end goes.
///
/// # Ordering
///
/// With several handles at an end, its calls are linearizable and `SeqCst`, as those of [`Queue`]
/// are. With one, a push or pop is a *release* store, as in any single-producer ring:
///
/// - Items come out in order, and all that came before a push happens before the pop of that item.
/// - A call sees every push and pop that happens before it, such as by a join, a lock or a flag.
/// - It is no fence. A thread that pushes and then reads a flag, and one that sets the flag and then
///   pops, can miss each other. To put a consumer to sleep, both need `fence(SeqCst)` in between.
///
/// Handles can be sent to other threads whenever the items can,
///
/// ```
/// let (mut producer, _) = hazq::Queue::new().split();
/// std::thread::spawn(move || producer.push(std::cell::Cell::new(1)));
/// ```
///
/// and not otherwise:
///
/// ```compile_fail,E0277
/// let (mut producer, _) = hazq::Queue::new().split();
/// std::thread::spawn(move || producer.push(std::rc::Rc::new(1)));
/// ```
pub struct Producer<T>(Handle<T, BACK>);

impl<T> Producer<T> {
    /// Adds a value at the back, even if no consumer is left.
    #[inline]
    pub fn push(&mut self, value: T) {
        let (queue, caller, sole) = self.0.caller(true);
        // SAFETY: the promise of `caller`. The value is given up, and a split queue is never closed.
        unsafe { queue.push_one(caller, sole, &MaybeUninit::new(value)) };
    }

    /// Like [`Queue::try_push`]: hands the value back if adding it would call the allocator.
    #[inline]
    pub fn try_push(&mut self, value: T) -> Result<(), T> {
        let (queue, caller, sole) = self.0.caller(false);
        // SAFETY: the promise of `caller`.
        unsafe { queue.push_or_return(caller, sole, value) }
    }

    /// Like [`Queue::push_batch`]: pushes the values in order.
    pub fn push_batch(&mut self, values: impl IntoIterator<Item = T>) {
        Queue::gather(values.into_iter(), |values| {
            let (queue, caller, _) = self.0.caller(true);
            // SAFETY: as in `push`, and `gather` gives up the values.
            unsafe { queue.push_all(caller, values) };
        });
    }

    /// Whether every [`Consumer`] is gone.
    pub fn is_disconnected(&self) -> bool {
        self.0.is_disconnected()
    }
}

impl<T> Extend<T> for Producer<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        self.push_batch(values);
    }
}

/// A handle to the front of a queue, from [`Queue::split`].
///
/// Clone it for each consumer. While it has no clone, a pop is a plain store and no
/// compare-and-swap. [`Producer`] says what ordering that gives.
///
/// ```
/// let (mut producer, mut consumer) = hazq::Queue::new().split();
/// std::thread::spawn(move || producer.push_batch(1..=100));
///
/// let mut sum = 0;
/// loop {
///     // Asked first, since the last items may come between an empty pop and the question.
///     let finished = consumer.is_disconnected();
///     match consumer.pop() {
///         Some(number) => sum += number,
///         None if finished => break,
///         None => std::thread::yield_now(),
///     }
/// }
/// assert_eq!(sum, 5050);
/// ```
pub struct Consumer<T>(Handle<T, FRONT>);

impl<T> Consumer<T> {
    /// Removes the value at the front, if there is one.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let (queue, caller, sole) = self.0.caller(true);
        // SAFETY: the promise of `caller`.
        unsafe { queue.pop_one(caller, sole, Some, |_| None) }
    }

    /// Pops items until the queue is found empty.
    pub fn try_iter(&mut self) -> impl Iterator<Item = T> {
        core::iter::from_fn(|| self.pop())
    }

    /// Like [`Queue::pop_batch`]: appends up to `max` items to `out`, and returns how many.
    pub fn pop_batch(&mut self, out: &mut Vec<T>, max: usize) -> usize {
        let (queue, caller, _) = self.0.caller(true);
        // SAFETY: the promise of `caller`.
        unsafe { queue.pop_many(caller, out, max) }
    }

    /// Whether every [`Producer`] is gone. If so, later pops see all that they pushed.
    pub fn is_disconnected(&self) -> bool {
        self.0.is_disconnected()
    }
}

/// What reads the same at both ends.
macro_rules! common {
    ($($name:ident),*) => {$(
        impl<T> $name<T> {
            /// The number of items that the queue held at some moment of the call.
            pub fn len(&self) -> usize {
                self.0.queue().len()
            }

            /// Whether the queue was empty at some moment of the call.
            pub fn is_empty(&self) -> bool {
                self.0.queue().is_empty()
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        crate::std_traits::opaque_debug!($name);

        // No user code runs while an operation is half done.
        impl<T> UnwindSafe for $name<T> {}
        impl<T> RefUnwindSafe for $name<T> {}
    )*};
}
common!(Producer, Consumer);
