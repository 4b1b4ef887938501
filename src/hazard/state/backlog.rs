//! One cell's old values that wait for their destructor: a guard held them when they were
//! replaced, or the writer was offloaded.
//!
//! Three parties may drop such a value: a write to the cell, the cell's own drop, and
//! `Domain::reclaim`. So the list is the domain's, and may outlive the cell. The cell holds one
//! `Pin` of it, and so does each `reclaim` that is looking. The last pin to go frees the entries,
//! and leaves the header to another cell.

use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::hazard::raw::RetireList;
use crate::hazard::support::table::{Entry, Table};
use crate::sync::{AtomicUsize, UnsafeCell};

/// Drops a value of the cell's type, and frees its block.
pub(crate) type Delete = unsafe fn(*mut ());

pub(crate) struct Backlog {
    pins: AtomicUsize,
    values: RetireList,
    /// Written only before the first pin.
    delete: UnsafeCell<Delete>,
}

// SAFETY: `delete` is written while nothing is pinned, and read only under a pin.
unsafe impl Sync for Backlog {}

impl Default for Backlog {
    fn default() -> Self {
        Self {
            pins: AtomicUsize::new(0),
            values: RetireList::new(),
            delete: UnsafeCell::new(drop),
        }
    }
}

impl Backlog {
    /// # Safety
    ///
    /// The backlog is pinned for as long as the list is used.
    #[inline]
    pub(crate) unsafe fn values(&self) -> &RetireList {
        &self.values
    }
}

/// Keeps a backlog with its cell, and its entries allocated.
pub(crate) struct Pin<'domain>(&'domain Entry<Backlog>);

impl<'domain> Pin<'domain> {
    /// The first pin of an empty backlog, for values that `delete` drops.
    pub(crate) fn open(backlogs: &'domain Table<Backlog>, delete: Delete) -> Self {
        let backlog = backlogs.claim();
        // SAFETY: nothing is pinned, so nothing reads it.
        backlog.delete.with_mut(|cell| unsafe { *cell = delete });
        // Partner: `try_new`.
        backlog.pins.store(1, Release);
        Self(backlog)
    }

    /// Fails if the backlog has no cell.
    pub(crate) fn try_new(backlog: &'domain Entry<Backlog>) -> Option<Self> {
        let one_more = |pins| (pins > 0).then_some(pins + 1);
        // Partner: `open`. This then sees `delete`, and the last cell's entries freed.
        backlog.pins.fetch_update(Acquire, Relaxed, one_more).ok()?;
        Some(Self(backlog))
    }

    pub(crate) fn into_raw(self) -> *mut Entry<Backlog> {
        ptr::from_ref(std::mem::ManuallyDrop::new(self).0).cast_mut()
    }

    /// # Safety
    ///
    /// `raw` came from `into_raw`, and is not used again. The domain lives for `'domain`.
    pub(crate) unsafe fn from_raw(raw: *mut Entry<Backlog>) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { &*raw })
    }

    pub(crate) fn delete(&self) -> Delete {
        // SAFETY: it is not written while pinned.
        self.0.delete.with(|delete| unsafe { *delete })
    }
}

impl Deref for Pin<'_> {
    type Target = RetireList;

    fn deref(&self) -> &RetireList {
        &self.0.values
    }
}

impl Drop for Pin<'_> {
    fn drop(&mut self) {
        // Partner: itself. The last pin then comes after what the others did.
        if self.0.pins.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: only pins use the entries, and there is none until the next `open`.
            unsafe { self.clear() };
            self.0.release();
        }
    }
}
