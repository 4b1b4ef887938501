//! One thread's garbage. Its leaseholder adds to it, and any thread may empty it.
//!
//! Unlike a `raw::RetireList`, to which any thread adds, it takes no locked instruction for each
//! object. That leaves a plain `store` with only one, its exchange.

use std::iter;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::options::Amount;
use super::retired::Retired;
use super::ring::Ring;
use crate::hazard::support::pool::Idle;
use crate::sync::{AtomicPtr, MODEL, UnsafeCell};

const SMALLEST_RING: usize = if MODEL { 1 } else { 128 };

/// Aligned so that two threads' lists never share a cache line.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct ThreadList {
    /// A box, and usually the only ring. Rings are added by the leaseholder, and never removed.
    newest: AtomicPtr<Ring>,
    /// Set while a scan of this list runs deleters, so that scans never nest. It guards no data.
    /// It is atomic because a deleter may end on another thread, in a coroutine that moved.
    pub(crate) scanning: AtomicBool,
    ledger: UnsafeCell<Ledger>,
}

/// The leaseholder's account of a list.
#[derive(Default)]
pub(crate) struct Ledger {
    /// The objects are at least the list's length, since other threads take from it without
    /// telling. The bytes are those retired since the last scan.
    pub(crate) retired: Amount,
    /// The length at which to ask again whether a scan is due.
    pub(crate) check_at: usize,
    pub(crate) last_scan: LastScan,
    pub(crate) scratch: Scratch,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LastScan {
    /// The objects that it put back.
    pub(crate) kept: usize,
    pub(crate) met_extra_slots: bool,
    /// The kernel refused its `membarrier`.
    pub(crate) refused: bool,
}

/// Kept between scans, so that they do not allocate.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(crate) taken: Vec<Retired>,
    pub(crate) protected: Vec<usize>,
}

// SAFETY: the ledger is reached only through `OwnList`, which one thread has at a time. A
// ring's entry is the leaseholder's while vacant, and then belongs to the one taker that claims it.
unsafe impl Sync for ThreadList {}

impl Idle for ThreadList {
    fn is_idle(&self) -> bool {
        self.len() == 0
    }
}

impl ThreadList {
    #[inline]
    fn rings(&self) -> impl Iterator<Item = &Ring> {
        // Partner: `add_ring`. The rings are then seen initialised.
        let newest = self.newest.load(Acquire);
        // SAFETY: rings live as long as the list.
        unsafe { iter::successors(newest.as_ref(), |ring| ring.older.as_ref()) }
    }

    pub(crate) fn len(&self) -> usize {
        self.rings().map(Ring::len).sum()
    }

    /// Moves every object to `taken`.
    pub(crate) fn take(&self, taken: &mut Vec<Retired>) {
        self.rings().for_each(|ring| ring.take(taken));
    }
}

impl Drop for ThreadList {
    fn drop(&mut self) {
        let mut next = self.newest.load(Relaxed);
        while !next.is_null() {
            // SAFETY: `add_ring` boxed it, and nothing borrows the list any more.
            next = unsafe { Box::from_raw(next) }.older;
        }
    }
}

/// A list, as seen by the thread that holds its lease.
#[derive(Clone, Copy)]
pub(crate) struct OwnList<'lease>(&'lease ThreadList);

impl<'lease> OwnList<'lease> {
    /// # Safety
    ///
    /// The result is used only while this thread leases the list.
    #[inline]
    pub(crate) unsafe fn new(list: &'lease ThreadList) -> Self {
        Self(list)
    }

    pub(crate) fn shared(self) -> &'lease ThreadList {
        self.0
    }

    /// `access` must not run a deleter or call the allocator, either of which may retire.
    #[inline]
    pub(crate) fn with_ledger<R>(self, access: impl FnOnce(&mut Ledger) -> R) -> R {
        // SAFETY: this thread holds the lease, and calls do not nest.
        (self.0.ledger).with_mut(|ledger| access(unsafe { &mut *ledger }))
    }

    #[inline]
    pub(crate) fn push(self, mut object: Retired) {
        loop {
            for ring in self.0.rings() {
                // SAFETY: this thread leases the list.
                match unsafe { ring.try_push(object) } {
                    Ok(()) => return,
                    Err(back) => object = back,
                }
            }
            // Sized by the length, not by the last ring, which a stalled taker may have blocked.
            self.add_ring(self.0.len().max(SMALLEST_RING));
        }
    }

    /// Makes room for `objects`, so that retiring them allocates nothing.
    pub(crate) fn reserve(self, objects: usize) {
        if self.0.rings().all(|ring| ring.capacity() < objects) {
            self.add_ring(objects);
        }
    }

    #[cold]
    fn add_ring(self, capacity: usize) {
        // Allocated first, since the allocator may retire, and so add a ring itself.
        let mut ring = Box::new(Ring::with_capacity(capacity));
        ring.older = self.0.newest.load(Relaxed);
        // Partner: `rings`.
        self.0.newest.store(Box::into_raw(ring), Release);
    }
}
