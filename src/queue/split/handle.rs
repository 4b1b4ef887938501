//! What the two kinds of handle have in common: counting their own kind, and keeping a lease.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Consumer, Producer};
use crate::queue::access::{Caller, Lease};
use crate::queue::link::NodeLink;
use crate::queue::list::End;
use crate::queue::{List, Queue};
use crate::sync::{Arc, AtomicBool, Counter, MODEL, unmodelled};

/// A handle that is not its end's only one asks for a lease after each so many calls without.
const CALLS_PER_REQUEST: u8 = if MODEL { 2 } else { 64 };

pub(super) const FRONT: usize = End::Front as usize;
pub(super) const BACK: usize = End::Back as usize;

struct SplitQueue<T> {
    queue: Queue<T>,
    /// How many there are at each end.
    handles: [Counter; 2],
}

pub(super) struct Handle<T, const END: usize> {
    state: State,
    shared: Arc<SplitQueue<T>>,
}

struct State {
    /// In the queue's table, which the handle keeps alive.
    lease: Option<NonNull<Lease>>,
    /// Whether this handle has a lease and is known to be its end's only one, at the back with its
    /// cursor at the first empty link. Atomic only because `clone` clears it through `&self`.
    is_sole: AtomicBool,
    calls_without_lease: u8,
}

// SAFETY: a handle moves items between threads and lends none out, and its lease belongs to no thread.
unsafe impl<T: Send, const END: usize> Send for Handle<T, END> {}
// SAFETY: as above, and only `&mut self` touches the lease.
unsafe impl<T: Send, const END: usize> Sync for Handle<T, END> {}

pub(in crate::queue) fn split<T>(mut queue: Queue<T>) -> (Producer<T>, Consumer<T>) {
    queue.list.turn_to_handles();
    let handles = [1, 1].map(Counter::new);
    let shared = Arc::new(SplitQueue { queue, handles });
    let producer = Producer(Handle::new(Arc::clone(&shared)));
    (producer, Consumer(Handle::new(shared)))
}

impl<T, const END: usize> Handle<T, END> {
    const AT: End = if END == FRONT { End::Front } else { End::Back };

    fn new(shared: Arc<SplitQueue<T>>) -> Self {
        let state = State {
            lease: None,
            is_sole: AtomicBool::new(false),
            calls_without_lease: 0,
        };
        Self { state, shared }
    }

    #[inline(always)]
    pub(super) fn queue(&self) -> &Queue<T> {
        &self.shared.queue
    }

    #[inline(always)]
    fn handles(&self, end: usize) -> usize {
        // Partner: `drop`. All that the handles that are gone did is then seen.
        self.shared.handles[end].load(Acquire)
    }

    pub(super) fn is_disconnected(&self) -> bool {
        self.handles(1 - END) == 0
    }

    /// The queue, a caller that is true of this end for one call, and whether that is sole.
    #[inline(always)]
    pub(super) fn caller(&mut self, may_allocate: bool) -> (&Queue<T>, Caller<'_>, bool) {
        let mut is_sole = self.state.is_sole.load(Relaxed);
        if !is_sole {
            // Only this handle could be cloned, so with a count of one it stays alone until it is.
            let is_alone = unmodelled(|| self.handles(END) == 1);
            if is_alone || self.state.lease.is_none() {
                let list = &self.shared.queue.list;
                is_sole = self.state.catch_up(list, Self::AT, is_alone, may_allocate);
            }
        }
        // SAFETY: the queue keeps the lease alive, and `&mut self` shows that it is not in use.
        let lease = self.state.lease.map(|lease| unsafe { lease.as_ref() });
        // The mock of the list knows a sole producer by its lease.
        #[cfg(all(loom, feature = "loom", not(test)))]
        let lease = lease.filter(|_| is_sole);
        let caller = Caller {
            lease,
            may_allocate,
        };
        (self.queue(), caller, is_sole)
    }
}

impl State {
    /// For a handle that has no lease, or has just been left alone. Says whether it is sole now.
    #[cold]
    #[inline(never)]
    fn catch_up(&mut self, list: &List, end: End, is_alone: bool, may_allocate: bool) -> bool {
        self.calls_without_lease = (self.calls_without_lease + 1) % CALLS_PER_REQUEST;
        if self.lease.is_none() && (is_alone || self.calls_without_lease == 0) {
            self.lease = list.leases.take(end, may_allocate).map(NonNull::from);
        }
        // A sole producer stores to its cursor's link unseen, so that has to be empty. Counting moves
        // the cursor past the others' items, but one of them may also have sealed the node.
        // SAFETY: the lease is of the back end there, lives, and is not in use.
        let is_at_end = |lease: NonNull<Lease>| unsafe {
            let caller = Caller {
                lease: Some(lease.as_ref()),
                ..Caller::GUEST
            };
            end == End::Front || list.move_to_back(caller).1 == NodeLink::EMPTY
        };
        let is_sole = is_alone && self.lease.is_some_and(is_at_end);
        if is_sole {
            self.is_sole.store(true, Relaxed);
        }
        is_sole
    }
}

impl<T, const END: usize> Clone for Handle<T, END> {
    fn clone(&self) -> Self {
        // The `Arc` aborts before the count can overflow.
        let shared = Arc::clone(&self.shared);
        // Relaxed: this handle is borrowed, so its next call comes after both anyway.
        shared.handles[END].fetch_add(1, Relaxed);
        self.state.is_sole.store(false, Relaxed);
        Self::new(shared)
    }
}

impl<T, const END: usize> Drop for Handle<T, END> {
    fn drop(&mut self) {
        if let Some(lease) = self.state.lease {
            // SAFETY: this handle took the lease at this end, and the queue still lives.
            unsafe { self.queue().list.leases.give_back(Self::AT, lease.as_ref()) };
        }
        // Partner: `handles`.
        self.shared.handles[END].fetch_sub(1, Release);
    }
}
