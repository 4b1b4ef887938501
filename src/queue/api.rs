//! The methods of a shared queue: the entry points for users and for the channel.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

use super::access::{Caller, Ends};
use super::link::Link;
use super::pool::Pool;
use super::sizing::Plan;
use super::{Consumer, Producer, Queue, Vacant, split};
use crate::hazard::{AtomicTagged, Tagged};
use crate::sync::{AtomicPtr, const_fn};

impl<T> Queue<T> {
    /// The number of stalled calls that [`with_capacity`](Self::with_capacity) allows for.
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
                ends: Ends::new(),
                head: AtomicTagged::new(Tagged::null()),
                tail: AtomicPtr::new(ptr::null_mut()),
                pool: Pool::new(),
                items: PhantomData,
            }
        }
    }

    /// Creates a queue with memory set aside for `items` items. That is not a limit.
    ///
    /// As long as no more than `items` have been queued at once, no operation calls the allocator and
    /// [`try_push`](Self::try_push) does not fail. Any number of threads may use the queue, with no
    /// set-up, provided that each call overlaps at most [eight](Self::DEFAULT_THREADS) others at
    /// once. For more, see [`with_capacity_for_threads`](Self::with_capacity_for_threads).
    ///
    /// # Panics
    /// If the memory needed is more than can be addressed.
    pub fn with_capacity(items: usize) -> Self {
        Self::with_capacity_for_threads(items, Self::DEFAULT_THREADS)
    }

    /// Like [`with_capacity`](Self::with_capacity), where up to `threads` threads may be stalled, or
    /// running, inside other calls during a call. Threads that are idle or gone do not count.
    ///
    /// Each of the `threads` adds four to six nodes. A node has a quarter to an eighth as
    /// many cells as there are items, from 128 to 2,048: fewer for large items or tiny queues, and more where many threads make that cheaper. A
    /// cell takes the size of an item, rounded up to 4 bytes, and 4 more.
    ///
    /// # Panics
    /// If the memory needed is more than can be addressed.
    pub fn with_capacity_for_threads(items: usize, threads: usize) -> Self {
        if cfg!(hazq_no_pool) {
            return Self::new();
        }
        let plan = Pool::<T>::SIZING.plan(items, threads.max(1));
        plan.and_then(Self::with_plan).unwrap_or_else(|| {
            panic!("capacity overflow: no memory can hold {items} items for {threads} threads")
        })
    }

    pub(super) fn with_plan(plan: Plan) -> Option<Self> {
        let mut queue = Self::new();
        queue.pool = Pool::preallocated(plan)?;
        queue.ends.preallocate(plan);
        Some(queue)
    }

    /// Adds a value at the back.
    #[inline]
    pub fn push(&self, value: T) {
        // SAFETY: the value is given up. Only a channel's queue, once closed, refuses it.
        unsafe { self.push_one(Caller::Thread, &MaybeUninit::new(value), true) };
    }

    /// Adds a value at the back, or hands it back if that would mean calling the allocator.
    ///
    /// It succeeds within the terms of [`with_capacity`](Self::with_capacity), and often beyond.
    ///
    /// ```
    /// assert_eq!(hazq::Queue::with_capacity(16).try_push('a'), Ok(()));
    /// assert_eq!(hazq::Queue::new().try_push('a'), Err('a'));
    /// ```
    #[inline]
    pub fn try_push(&self, value: T) -> Result<(), T> {
        // SAFETY: the caller has no lease.
        unsafe { self.push_or_return(Caller::Thread, value, false) }
    }

    /// Removes the value at the front, if there is one.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        // SAFETY: the caller has no lease.
        unsafe { self.pop_one(Caller::Thread, Some, |_| None) }
    }

    /// Like [`push`](Self::push), but faster, as no other thread can be using the queue.
    #[inline]
    pub fn push_mut(&mut self, value: T) {
        // SAFETY: as in `push`, and `&mut self` shows that this thread is alone.
        unsafe { self.push_one(Caller::Exclusive, &MaybeUninit::new(value), true) };
    }

    /// Like [`pop`](Self::pop), but faster, as no other thread can be using the queue.
    #[inline]
    pub fn pop_mut(&mut self) -> Option<T> {
        // SAFETY: `&mut self` shows that this thread is alone.
        unsafe { self.pop_one(Caller::Exclusive, Some, |_| None) }
    }

    /// Pushes the values in order, at about one CAS for each 128 items or 4 KiB.
    ///
    /// Other threads' items may land between them. The iterator may itself use this or any other
    /// queue. If it panics, the values that it has yielded are pushed.
    ///
    /// ```
    /// let queue = hazq::Queue::new();
    /// queue.push_batch(1..=3);
    /// assert!(queue.into_iter().eq([1, 2, 3]));
    /// ```
    pub fn push_batch(&self, values: impl IntoIterator<Item = T>) {
        // SAFETY: `gather` gives up the values. Only a channel's queue, once closed, refuses them.
        Self::gather(values.into_iter(), |values| unsafe {
            self.push_slice(values);
        });
    }

    /// Pops up to `max` items, appends them to `out` in order, and returns how many.
    ///
    /// It takes fewer than `max` only if the queue was empty at some moment of the call. It costs
    /// one CAS for each node that it takes from, and allocates only if `out` has to grow.
    ///
    /// ```
    /// let queue = hazq::Queue::from_iter(1..=5);
    /// let mut out = Vec::new();
    /// assert_eq!(queue.pop_batch(&mut out, 3), 3);
    /// assert_eq!(out, [1, 2, 3]);
    /// ```
    pub fn pop_batch(&self, out: &mut Vec<T>, max: usize) -> usize {
        // SAFETY: the caller has no lease.
        unsafe { self.pop_many(Caller::Thread, out, max) }
    }

    /// The number of items that the queue held at some moment of the call.
    ///
    /// ```
    /// let queue = hazq::Queue::from_iter("abc".chars());
    /// assert_eq!(queue.len(), 3);
    /// ```
    pub fn len(&self) -> usize {
        self.len_as(Caller::Thread)
    }

    /// Whether the queue was empty at some moment of the call. Cheaper than `len() == 0`.
    pub fn is_empty(&self) -> bool {
        self.is_empty_as(Caller::Thread)
    }

    /// Turns the queue, with its items and any memory set aside, into handles to its two ends.
    ///
    /// They can be cloned and sent to other threads. While an end has only one handle, its calls
    /// need no compare-and-swap. [`Producer`] says what ordering they give then.
    ///
    /// ```
    /// let (mut producer, mut consumer) = hazq::Queue::with_capacity(64).split();
    /// std::thread::spawn(move || producer.push("tick")).join().unwrap();
    /// assert_eq!(consumer.pop(), Some("tick"));
    /// assert!(consumer.is_disconnected());
    /// ```
    pub fn split(self) -> (Producer<T>, Consumer<T>) {
        split::split(self)
    }

    #[inline]
    pub(crate) fn push_unless_closed(&self, value: T) -> Result<(), T> {
        // SAFETY: the caller has no lease.
        unsafe { self.push_or_return(Caller::Thread, value, true) }
    }

    /// Pushes the values in order, and says how many: fewer than all only if the queue is closed.
    ///
    /// # Safety
    /// The values are initialised, and the caller gives up those that are pushed.
    #[inline]
    pub(crate) unsafe fn push_slice(&self, values: &[MaybeUninit<T>]) -> usize {
        // SAFETY: the caller's promise, and it has no lease.
        unsafe { self.push_all(Caller::Thread, values) }
    }

    #[inline]
    pub(crate) fn pop_or_reason(&self) -> Result<T, Vacant> {
        // SAFETY: the caller has no lease.
        unsafe { self.pop_one(Caller::Thread, Ok, Err) }
    }

    /// Refuses all later pushes, and says whether it was open. Queued items can still be popped.
    pub(crate) fn close(&self) -> bool {
        // SAFETY: there are no values, and the caller has no lease.
        unsafe { self.publish(Caller::Thread, &[], true) }.is_some()
    }

    /// How many items had been popped at some moment of the call, wrapping.
    pub(crate) fn popped(&self) -> usize {
        self.popped_as(Caller::Thread)
    }

    /// Whether a pop would get any answer but "empty".
    pub(crate) fn can_pop(&self) -> bool {
        // SAFETY: the caller has no lease.
        unsafe { self.vacancy(Caller::Thread) != Some(Vacant::Empty) }
    }

    pub(crate) fn is_closed(&self) -> bool {
        // SAFETY: the caller has no lease.
        unsafe { self.pushed(Caller::Thread) }.1 == Link::CLOSED
    }
}
