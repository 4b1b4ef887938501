//! The methods of a shared queue: the entry points for users and for the channel.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::access::Caller;
use super::link::NodeLink;
use super::list::End;
use super::sizing::Sizing;
use super::{Consumer, List, Popped, Producer, Queue, split};
use crate::outcome::Pushed;
use crate::sync::const_fn;

impl<T> Queue<T> {
    /// The number of stalled calls that [`with_capacity`](Self::with_capacity) allows for.
    pub const DEFAULT_THREADS: usize = 8;

    pub(super) const SIZING: Sizing = Sizing::new(size_of::<T>());

    const_fn! {
        /// Creates an empty queue. This allocates nothing, and works in a `static`.
        ///
        /// ```
        /// static EVENTS: hazq::Queue<u32> = hazq::Queue::new();
        /// EVENTS.push(7);
        /// assert_eq!(EVENTS.pop(), Some(7));
        /// ```
        pub const fn new() -> Self {
            Self { list: List::new(Self::SIZING), items: PhantomData }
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
    #[track_caller]
    pub fn with_capacity(items: usize) -> Self {
        Self::with_capacity_for_threads(items, Self::DEFAULT_THREADS)
    }

    /// Like [`with_capacity`](Self::with_capacity), where up to `threads` threads may be stalled, or
    /// running, inside other calls during a call. Threads that are idle or gone do not count.
    ///
    /// Each of the `threads` adds four to six nodes, of at least two cells. For a few large items,
    /// an [`ArrayQueue`](crate::ArrayQueue) therefore takes much less memory.
    ///
    /// # Panics
    /// If the memory needed is more than can be addressed.
    #[track_caller]
    pub fn with_capacity_for_threads(items: usize, threads: usize) -> Self {
        Self {
            list: List::with_capacity(Self::SIZING, items, threads),
            items: PhantomData,
        }
    }

    /// Adds a value at the back.
    #[inline]
    pub fn push(&self, value: T) {
        // SAFETY: the caller is this thread, and gives the value up. Only a channel's queue, once
        // closed, refuses it.
        unsafe {
            self.push_one(
                self.list.thread_at(End::Back),
                false,
                &MaybeUninit::new(value),
            )
        };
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
        let caller = Caller {
            may_allocate: false,
            ..self.list.thread_at(End::Back)
        };
        // SAFETY: the caller is this thread, at that end.
        unsafe { self.push_or_return(caller, false, value) }
    }

    /// Removes the value at the front, if there is one.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        // SAFETY: the caller is this thread, at that end.
        unsafe { self.pop_one(self.list.thread_at(End::Front), false, Some, |_| None) }
    }

    /// Like [`push`](Self::push), but faster, as no other thread can be using the queue.
    #[inline]
    pub fn push_mut(&mut self, value: T) {
        let value = MaybeUninit::new(value);
        let item = value.as_ptr().cast();
        // SAFETY: the value is given up, and a guest has no lease.
        unsafe {
            if !self.list.push_exclusively(value.as_ptr()) {
                self.list.push(Caller::GUEST, item, 1);
            }
        }
    }

    /// Like [`pop`](Self::pop), but faster, as no other thread can be using the queue.
    #[inline]
    pub fn pop_mut(&mut self) -> Option<T> {
        let mut value = MaybeUninit::<T>::uninit();
        let out = value.as_mut_ptr().cast();
        // SAFETY: there is room for an item, which is read only if one was moved there.
        unsafe {
            let found = match self.list.pop_exclusively(out as *mut T) {
                Some(outcome) => outcome == Popped::Done,
                None => self.list.pop(Caller::GUEST, out, 1).moved == 1,
            };
            found.then(|| value.assume_init_read())
        }
    }

    /// Pops items until the queue is found empty.
    ///
    /// ```
    /// let queue = hazq::Queue::from_iter(1..=3);
    /// assert_eq!(queue.try_iter().sum::<i32>(), 6);
    /// ```
    pub fn try_iter(&self) -> impl Iterator<Item = T> {
        core::iter::from_fn(|| self.pop())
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
        // SAFETY: the caller is this thread, at that end.
        unsafe { self.pop_many(self.list.thread_at(End::Front), out, max) }
    }

    /// The number of items that the queue held at some moment of the call.
    ///
    /// ```
    /// let queue = hazq::Queue::from_iter("abc".chars());
    /// assert_eq!(queue.len(), 3);
    /// ```
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether the queue was empty at some moment of the call. Cheaper than `len() == 0`.
    pub fn is_empty(&self) -> bool {
        self.list.count(End::Front).1.count() == 0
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

    /// Pushes the item out of `unsent`, or leaves it there if the queue is closed.
    #[inline]
    pub(crate) fn offer(&self, unsent: &mut Option<T>) -> Pushed {
        let item = unsent.take().expect("there is no item to push");
        // SAFETY: the caller is this thread, at that end.
        match unsafe { self.push_or_return(self.list.thread_at(End::Back), false, item) } {
            Ok(()) => return Pushed::Done,
            Err(item) => *unsent = Some(item),
        }
        Pushed::Closed
    }

    /// Pushes the values in order, and says how many: fewer than all only if the queue is closed.
    ///
    /// # Safety
    /// The values are initialised, and the caller gives up those that are pushed.
    #[inline]
    pub(crate) unsafe fn push_slice(&self, values: &[MaybeUninit<T>]) -> usize {
        // SAFETY: the caller's promise, and it is this thread.
        unsafe { self.push_all(self.list.thread_at(End::Back), values) }
    }

    /// Like [`pop`](Self::pop), into `received`, which is `None`.
    #[inline]
    pub(crate) fn pop_into(&self, received: &mut Option<T>) -> Popped {
        let found = |item| {
            *received = Some(item);
            Popped::Done
        };
        // SAFETY: the caller is this thread, at that end.
        unsafe { self.pop_one(self.list.thread_at(End::Front), false, found, |why| why) }
    }

    /// Refuses all later pushes, and says whether it was open. Queued items can still be popped.
    pub(crate) fn close(&self) -> bool {
        // SAFETY: there are no values, and the caller is this thread.
        unsafe { (self.list).push(self.list.thread_at(End::Back), core::ptr::dangling(), 0) }
            .is_some()
    }

    /// How many items had been popped at some moment of the call, wrapping.
    pub(crate) fn popped(&self) -> usize {
        self.list.count(End::Front).0
    }

    /// Whether a pop would get any answer but "empty".
    pub(crate) fn can_pop(&self) -> bool {
        self.list.count(End::Front).1.outcome() != Popped::Empty
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.list.count(End::Back).1 == NodeLink::CLOSED
    }
}
