//! What the two kinds of handle have in common: counting their own kind, and leasing a cursor.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::queue::Queue;
use crate::queue::access::{Caller, End, Lease};
use crate::queue::link::Link;
use crate::sync::{Arc, AtomicBool, AtomicUsize, MODEL};

/// A handle that is not its end's only one asks for a cursor after each so many calls without.
const CALLS_PER_REQUEST: u8 = if MODEL { 2 } else { 64 };

/// How many handles of one end may keep a cursor, and so a node, unless the queue has a plan.
const MOST_LEASES: usize = 64;

pub(super) const FRONT: usize = 0;
pub(super) const BACK: usize = 1;

pub(super) struct Shared<T> {
    queue: Queue<T>,
    /// For `FRONT` and `BACK`.
    counts: [Counts; 2],
}

struct Counts {
    handles: AtomicUsize,
    /// How many more of them may keep a cursor.
    leases_left: AtomicUsize,
}

pub(super) struct Handle<T, const SIDE: usize> {
    lease: Option<Lease>,
    /// Whether this handle is known to be its end's only one, at the back with its cursor at the
    /// first empty link. Atomic only because `clone` clears it through `&self`.
    is_sole: AtomicBool,
    calls_without_lease: u8,
    shared: Arc<Shared<T>>,
}

// SAFETY: a handle moves items between threads and lends none out, and its lease belongs to no thread.
unsafe impl<T: Send, const SIDE: usize> Send for Handle<T, SIDE> {}
// SAFETY: as above, and only `&mut self` touches the lease.
unsafe impl<T: Send, const SIDE: usize> Sync for Handle<T, SIDE> {}

pub(super) fn pair<T>(mut queue: Queue<T>) -> (Handle<T, BACK>, Handle<T, FRONT>) {
    queue.ends.cancel_grants();
    let leases = (queue.pool.plan()).map_or(MOST_LEASES, |plan| plan.kept_cursors);
    let counts = [FRONT, BACK].map(|_| Counts {
        handles: AtomicUsize::new(1),
        leases_left: AtomicUsize::new(leases),
    });
    let shared = Arc::new(Shared { queue, counts });
    (Handle::new(Arc::clone(&shared)), Handle::new(shared))
}

impl<T, const SIDE: usize> Handle<T, SIDE> {
    fn new(shared: Arc<Shared<T>>) -> Self {
        Self {
            lease: None,
            is_sole: AtomicBool::new(false),
            calls_without_lease: 0,
            shared,
        }
    }

    #[inline(always)]
    pub(super) fn queue(&self) -> &Queue<T> {
        &self.shared.queue
    }

    fn end(&self) -> &End {
        let ends = &self.queue().ends;
        if SIDE == FRONT {
            &ends.front
        } else {
            &ends.back
        }
    }

    #[inline(always)]
    fn handles(&self, side: usize) -> usize {
        // Partner: `drop`. All that the handles that are gone did is then seen.
        self.shared.counts[side].handles.load(Acquire)
    }

    pub(super) fn is_disconnected(&self) -> bool {
        self.handles(1 - SIDE) == 0
    }

    /// Calls `operation` with the queue, and how to call it. A lease is of this end, and nothing
    /// else uses it meanwhile. Callers force no inlining in a debug build, where each copy of
    /// `operation` would take its own stack for the item.
    #[inline(always)]
    pub(super) fn call<R>(
        &mut self,
        may_allocate: bool,
        operation: impl FnOnce(&Queue<T>, Caller<'_>) -> R,
    ) -> R {
        // Each arm gets a copy of the fast path that is free of the other's tests.
        match &self.lease {
            Some(lease) if self.is_sole.load(Relaxed) => {
                operation(self.queue(), Caller::SoleHandle(lease))
            }
            Some(lease) if self.handles(SIDE) > 1 => operation(self.queue(), Caller::Handle(lease)),
            _ => self.call_otherwise(may_allocate, operation),
        }
    }

    /// For a handle that has no lease, or has just been left alone.
    #[inline(never)]
    fn call_otherwise<R>(
        &mut self,
        may_allocate: bool,
        operation: impl FnOnce(&Queue<T>, Caller<'_>) -> R,
    ) -> R {
        // Only this handle could be cloned, so with a count of one it stays alone until it is.
        let is_sole = self.handles(SIDE) == 1;
        if self.lease.is_none() {
            self.request_lease(is_sole, may_allocate);
        }
        let Some(lease) = &self.lease else {
            return operation(self.queue(), Caller::Anonymous);
        };
        // A sole producer stores to its cursor's link unseen, so that has to be empty. Counting moves
        // the cursor past the others' items, but one of them may also have sealed the node.
        // SAFETY: the lease is of the back end there, and is not in use.
        let is_at_end = || unsafe { self.queue().pushed(Caller::Handle(lease)) }.1 == Link::EMPTY;
        if !is_sole || (SIDE == BACK && !is_at_end()) {
            return operation(self.queue(), Caller::Handle(lease));
        }
        self.is_sole.store(true, Relaxed);
        operation(self.queue(), Caller::SoleHandle(lease))
    }

    #[inline]
    fn request_lease(&mut self, is_sole: bool, may_allocate: bool) {
        self.calls_without_lease = (self.calls_without_lease + 1) % CALLS_PER_REQUEST;
        let left = &self.shared.counts[SIDE].leases_left;
        if (is_sole || self.calls_without_lease == 0)
            // Partner: `drop`. The shared cursor that the last lease held is then seen as free.
            // Loom cannot see this: the plans of its models have more cursors than they can hold.
            && (left.fetch_update(Acquire, Relaxed, |left| left.checked_sub(1))).is_ok()
        {
            // SAFETY: the `Arc` keeps the end in place, and `drop` ends the lease before that goes.
            self.lease = unsafe { Lease::new(self.end(), may_allocate) };
            if self.lease.is_none() {
                left.fetch_add(1, Relaxed);
            }
        }
    }
}

impl<T, const SIDE: usize> Clone for Handle<T, SIDE> {
    fn clone(&self) -> Self {
        // The `Arc` aborts before the count can overflow.
        let shared = Arc::clone(&self.shared);
        // Relaxed: this handle is borrowed, so its next call comes after both anyway.
        shared.counts[SIDE].handles.fetch_add(1, Relaxed);
        self.is_sole.store(false, Relaxed);
        Self::new(shared)
    }
}

impl<T, const SIDE: usize> Drop for Handle<T, SIDE> {
    fn drop(&mut self) {
        let counts = &self.shared.counts[SIDE];
        if self.lease.take().is_some() {
            // Partner: `request_lease`. Loom cannot see this: the reason is given there.
            counts.leases_left.fetch_add(1, Release);
        }
        // Partner: `handles`.
        counts.handles.fetch_sub(1, Release);
    }
}
