//! Making a queue, and moving one item at a time: the entry points for users and for the channel.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::ptr;

use super::pool::Pool;
use super::push::Terms;
use super::seating::Seating;
use super::{Queue, Refused, Vacant};
use crate::hazard::{AtomicTagged, Tagged};
use crate::sync::{AtomicPtr, const_fn};

impl<T> Queue<T> {
    /// The number of threads that [`with_capacity`](Self::with_capacity) allows for.
    pub const DEFAULT_THREADS: usize = 8;

    const_fn! {
        /// Creates an empty queue. This allocates nothing, and works in a `static`.
        ///
        /// ```
        /// static EVENTS: hazq::Queue<u32> = hazq::Queue::new();
        /// EVENTS.push(7);
        /// assert_eq!(EVENTS.pop(), Some(7));
        /// ```
        pub const fn new() -> Self {
            Self {
                head: AtomicTagged::new(Tagged::null()),
                tail: AtomicPtr::new(ptr::null_mut()),
                seating: Seating::new(),
                pool: Pool::new(),
                items: PhantomData,
            }
        }
    }

    /// Creates a queue with memory set aside for `items` items. That is not a limit.
    ///
    /// While at most `items` are queued, no operation calls the allocator, provided that at most
    /// [eight](Self::DEFAULT_THREADS) living threads have used the queue, and each has called
    /// [`prepare_thread`](crate::prepare_thread). For more, see
    /// [`with_capacity_for_threads`](Self::with_capacity_for_threads).
    ///
    /// # Panics
    /// If the memory needed is more than can be addressed.
    pub fn with_capacity(items: usize) -> Self {
        Self::with_capacity_for_threads(items, Self::DEFAULT_THREADS)
    }

    /// Like [`with_capacity`](Self::with_capacity), for a given number of threads.
    ///
    /// Threads count because one that is idle or preempted keeps up to three nodes from being
    /// reused, and one run of cells in a node from being filled. The queue sets aside
    ///
    /// ```text
    /// nodes = ceil(items / filled) + 5 + 3 × threads
    /// filled = max(1, 4/5 × (cells − threads × run))
    /// run = cells / (2 × threads), from 1 to 256
    /// cells = items / 2, from min(32 × items, 128) to 2,048 (fewer for large items)
    /// ```
    ///
    /// where a cell takes the size of an item, rounded up to 4 bytes, and 4 more. If it saves
    /// memory, `cells` is raised to `2 × threads`, up to 16,384.
    ///
    /// # Panics
    /// If the memory needed is more than can be addressed.
    pub fn with_capacity_for_threads(items: usize, threads: usize) -> Self {
        let mut queue = Self::new();
        if !cfg!(hazq_no_pool) {
            queue.pool = Pool::reserved(items, threads.max(1)).unwrap_or_else(|| {
                panic!("capacity overflow: no memory can hold {items} items for {threads} threads")
            });
        }
        queue
    }

    /// Adds a value at the back.
    #[inline]
    pub fn push(&self, value: T) {
        // SAFETY: the value is given up. Only a channel's queue, once closed, refuses these terms.
        let _ = unsafe { self.offer::<false>(&MaybeUninit::new(value), Terms::ANY) };
    }

    /// Adds a value at the back, or hands it back if that would mean calling the allocator.
    ///
    /// It succeeds within the terms of [`with_capacity`](Self::with_capacity), and often beyond.
    /// It works without [`prepare_thread`](crate::prepare_thread), but is slower then, and can
    /// fail when many such threads call it at once.
    ///
    /// ```
    /// assert_eq!(hazq::Queue::with_capacity(16).try_push('a'), Ok(()));
    /// assert_eq!(hazq::Queue::new().try_push('a'), Err('a'));
    /// ```
    #[inline]
    pub fn try_push(&self, value: T) -> Result<(), T> {
        let terms = Terms {
            may_allocate: false,
            ..Terms::ANY
        };
        self.push_on(value, terms).map_err(Refused::into_inner)
    }

    /// Removes the value at the front, if there is one.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        self.take_one::<false, _>(Some, |_| None)
    }

    /// Like [`push`](Self::push), but faster, as no other thread can be using the queue.
    #[inline]
    pub fn push_mut(&mut self, value: T) {
        // SAFETY: as in `push`, and `&mut self` shows that this thread is alone.
        let _ = unsafe { self.offer::<true>(&MaybeUninit::new(value), Terms::ANY) };
    }

    /// Like [`pop`](Self::pop), but faster, as no other thread can be using the queue.
    #[inline]
    pub fn pop_mut(&mut self) -> Option<T> {
        self.take_one::<true, _>(Some, |_| None)
    }

    #[inline]
    pub(crate) fn push_unless_closed(&self, value: T) -> Result<(), T> {
        self.push_on(value, Terms::ANY).map_err(Refused::into_inner)
    }

    /// Pushes unless the queue is closed or holds `capacity` items. The capacity is at least 1, and
    /// the same in every call on one queue.
    #[inline]
    pub(crate) fn push_within(&self, value: T, capacity: usize) -> Result<(), Refused<T>> {
        let terms = Terms {
            capacity: NonZeroUsize::new(capacity),
            ..Terms::ANY
        };
        self.push_on(value, terms)
    }

    #[inline]
    pub(crate) fn pop_or_reason(&self) -> Result<T, Vacant> {
        self.take_one::<false, _>(Ok, Err)
    }

    /// Refuses all later pushes. The items that are queued can still be popped.
    pub(crate) fn close(&self) {
        // SAFETY: there are no values. It fails only if the queue is closed already.
        let _ = unsafe { self.publish(&[], Terms::ANY) };
    }
}
