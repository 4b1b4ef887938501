//! The public face of the ring. This shell and the two fast paths are all that is compiled for each
//! type of item.

use alloc::vec::Vec;
use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::{self, MaybeUninit};
use core::panic::{RefUnwindSafe, UnwindSafe};
use core::{iter, ptr};

use super::Pushed;
#[cfg(not(all(loom, feature = "loom", not(test))))]
use super::RawRing;
#[cfg(all(loom, feature = "loom", not(test)))]
use super::mock::RawRing;
use super::push::Mode;
use crate::std_traits::{drop_all, into_iter, opaque_debug};

/// A bounded, lock-free, first-in first-out queue for any number of producers and consumers.
///
/// It has the interface of crossbeam's `ArrayQueue`. Unlike there, a thread that is frozen anywhere
/// in a call holds up no other. Each call on one item is linearizable, so the capacity is exact,
/// and "full" and "empty" are never false.
///
/// No thread needs setting up. No call makes a system call, or allocates, while at most
/// [`DEFAULT_THREADS`](Self::DEFAULT_THREADS) others are stalled in the middle of one: see
/// [`with_threads`](Self::with_threads).
///
/// A signal or interrupt handler may use the queue, even if it interrupts a call on the same one. It
/// counts as one more thread there, and the count must suffice, since a handler must not allocate.
/// That needs a processor with a 64-bit compare-and-swap.
///
/// ```
/// use hazq::ArrayQueue;
///
/// let queue = ArrayQueue::new(2);
/// assert_eq!(queue.push('a'), Ok(()));
/// assert_eq!(queue.push('b'), Ok(()));
/// assert_eq!(queue.push('c'), Err('c'));
/// assert_eq!(queue.pop(), Some('a'));
/// ```
///
/// Threads can share it only if its items can move between them:
///
/// ```
/// fn share(_: impl Sync) {}
/// share(hazq::ArrayQueue::<core::cell::Cell<u8>>::new(1));
/// ```
///
/// ```compile_fail,E0277
/// fn share(_: impl Sync) {}
/// share(hazq::ArrayQueue::<core::rc::Rc<u8>>::new(1));
/// ```
///
/// And it cannot be made to accept items that live less long than those it promises:
///
/// ```compile_fail
/// fn shorten<'a>(queue: &'a hazq::ArrayQueue<&'static str>) -> &'a hazq::ArrayQueue<&'a str> {
///     queue
/// }
/// ```
pub struct ArrayQueue<T> {
    /// Closed or reserved only inside a `ConcurrentQueue` or a channel.
    pub(crate) raw: RawRing,
    /// Invariant, since a shared queue takes items in.
    items: PhantomData<*mut T>,
}

// SAFETY: the ring owns its items, and its cells belong to no thread.
unsafe impl<T: Send> Send for ArrayQueue<T> {}
// SAFETY: a shared ring moves items between threads, and never lends one out.
unsafe impl<T: Send> Sync for ArrayQueue<T> {}

// No user code runs while an operation is half done.
impl<T> UnwindSafe for ArrayQueue<T> {}
impl<T> RefUnwindSafe for ArrayQueue<T> {}

impl<T> ArrayQueue<T> {
    /// The number of threads that [`new`](Self::new) plans for.
    pub const DEFAULT_THREADS: usize = 8;

    /// Creates a queue that holds exactly `capacity` items.
    ///
    /// It takes at most `(capacity + 8) * (size_of::<T>() + 16) + 512` bytes, itself included.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0, or the memory cannot be allocated.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        Self::with_threads(capacity, Self::DEFAULT_THREADS)
    }

    /// Like [`new`](Self::new), with a spare cell for each of `threads` calls, and at least one.
    ///
    /// Any number of threads may use the queue. A call holds one cell while it copies an item, and
    /// if it stalls there, the others go on with a spare. Only a push that finds more than `threads`
    /// other calls in that state allocates: one cell, which the queue keeps.
    /// [`force_push`](Self::force_push) on a full queue needs a spare itself, so it counts as one.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0, or the memory cannot be allocated.
    ///
    /// ```
    /// let queue = hazq::ArrayQueue::<u64>::with_threads(1024, 64);
    /// assert_eq!(queue.capacity(), 1024);
    /// ```
    #[inline]
    #[track_caller]
    pub fn with_threads(capacity: usize, threads: usize) -> Self {
        Self {
            raw: RawRing::new(capacity, threads, const { Layout::new::<T>() }),
            items: PhantomData,
        }
    }

    /// Adds `value` at the back, or returns it if the queue is full.
    #[inline]
    pub fn push(&self, value: T) -> Result<(), T> {
        // Not `forget` afterwards, which would move a value that a pop may have dropped by then.
        let mut value = MaybeUninit::new(value);
        let item = &raw mut value as *mut T;
        // SAFETY: the value is initialised, and is read again only if it has not moved.
        unsafe {
            match self.raw.push(Mode::Ordinary, &mut *item) {
                Pushed::Done => Ok(()),
                _ => Err(item.read()),
            }
        }
    }

    /// Adds `value` at the back. If the queue is full, it removes the oldest item in the same
    /// atomic step, and returns that.
    ///
    /// ```
    /// let latest = hazq::ArrayQueue::new(2);
    /// assert_eq!(latest.force_push(1), None);
    /// assert_eq!(latest.force_push(2), None);
    /// assert_eq!(latest.force_push(3), Some(1));
    /// assert_eq!(latest.pop(), Some(2));
    /// ```
    #[inline]
    pub fn force_push(&self, value: T) -> Option<T> {
        let mut in_hand = Some(value);
        self.force(&mut in_hand);
        in_hand
    }

    /// Removes the oldest item, or returns `None` if the queue is empty.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        match &self.raw.take::<T>() {
            // SAFETY: `taken` gives the item up, and keeps its cell until after the read.
            Ok(taken) => Some(unsafe { ptr::read(taken.cell as *const T) }),
            Err(_) => None,
        }
    }

    /// Like [`push`](Self::push), and faster, for a queue that is not shared.
    #[inline]
    pub fn push_mut(&mut self, value: T) -> Result<(), T> {
        let Some(cell) = self.raw.push_unshared() else {
            return Err(value);
        };
        // SAFETY: the cell is vacant, and there is no other call.
        unsafe { cell.cast::<T>().write(value) };
        Ok(())
    }

    /// Like [`pop`](Self::pop), and faster, for a queue that is not shared.
    #[inline]
    pub fn pop_mut(&mut self) -> Option<T> {
        let cell = self.raw.pop_unshared()?;
        // SAFETY: the ring has given the item up, and there is no other call.
        Some(unsafe { cell.cast::<T>().read() })
    }

    /// Moves items from the front of `values` until the queue is full, and returns how many.
    /// The rest stay in `values`, in order.
    ///
    /// Each item is pushed by itself, so those of other threads may come between them.
    ///
    /// ```
    /// let queue = hazq::ArrayQueue::new(3);
    /// let mut values = vec![1, 2, 3, 4, 5];
    /// assert_eq!(queue.push_batch(&mut values), 3);
    /// assert_eq!(values, [4, 5]);
    /// ```
    pub fn push_batch(&self, values: &mut Vec<T>) -> usize {
        let (start, len) = (values.as_mut_ptr(), values.len());
        // SAFETY: the vector gives up all its items, and takes back those that have not moved.
        unsafe {
            values.set_len(0);
            let push = |index| self.raw.push(Mode::Ordinary, &mut *start.add(index));
            let moved = (0..len)
                .take_while(|&index| push(index) == Pushed::Done)
                .count();
            start.copy_from(start.add(moved), len - moved);
            values.set_len(len - moved);
            moved
        }
    }

    /// Appends the oldest items to `out`, until it has `max` of them or the queue is empty, and
    /// returns how many. It allocates only if `out` has no room for an item.
    ///
    /// Each item is popped by itself, so other threads may take those between them.
    ///
    /// ```
    /// let queue = hazq::ArrayQueue::new(8);
    /// queue.push_batch(&mut vec![1, 2, 3]);
    /// let mut out = Vec::with_capacity(2);
    /// assert_eq!(queue.pop_batch(&mut out, 2), 2);
    /// assert_eq!(out, [1, 2]);
    /// ```
    pub fn pop_batch(&self, out: &mut Vec<T>, max: usize) -> usize {
        let before = out.len();
        out.extend(self.try_iter().take(max));
        out.len() - before
    }

    /// An iterator that pops. It gives `None` whenever the queue is empty, and may go on after that.
    ///
    /// ```
    /// let queue = hazq::ArrayQueue::new(8);
    /// queue.push_batch(&mut vec![1, 2, 3]);
    /// assert_eq!(queue.try_iter().sum::<i32>(), 6);
    /// assert!(queue.is_empty());
    /// ```
    pub fn try_iter(&self) -> impl Iterator<Item = T> {
        iter::from_fn(|| self.pop())
    }

    /// The most items that the queue holds.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.raw.capacity()
    }

    /// The number of items, at some moment during the call.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether the queue held no item, at some moment during the call.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// Whether the queue was at its capacity, at some moment during the call.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.raw.is_full()
    }
}

impl<T> Drop for ArrayQueue<T> {
    #[inline]
    fn drop(&mut self) {
        if mem::needs_drop::<T>() {
            // SAFETY: `pop_unshared` gives the item up, and there is no other call.
            let drop_item = |cell: *mut u8| unsafe { ptr::drop_in_place(cell.cast::<T>()) };
            drop_all(&mut || self.raw.pop_unshared().map(drop_item).is_some());
        }
    }
}

into_iter!(ArrayQueue);
opaque_debug!(ArrayQueue);
