//! What a domain keeps for each thread.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::slot::{Cursor, Slot, Slots};
use crate::sync::{Arc, AtomicBool, UnsafeCell};

/// Aligned so that two threads' slots never share a cache line.
#[repr(align(128))]
pub(super) struct Record {
    pub(super) slots: Slots,
    leased: AtomicBool,
    /// For the lease's holder alone.
    cursor: UnsafeCell<Cursor>,
}

// SAFETY: the cell is reached only through `Owner`, which one thread has at a time.
unsafe impl Sync for Record {}

/// One thread's ownership of a record. It shares the allocation with the domain, since either may
/// go first.
pub(super) struct Lease(Arc<Record>);

impl Lease {
    /// A new record, for the registry to list, and its first lease.
    pub(super) fn first() -> (Arc<Record>, Self) {
        let record = Arc::new(Record {
            slots: Slots::new(),
            leased: AtomicBool::new(true),
            cursor: UnsafeCell::new(Cursor::default()),
        });
        (Arc::clone(&record), Self(record))
    }

    /// Acquire: pairs with the drop of the previous lease.
    pub(super) fn try_take(record: &Arc<Record>) -> Option<Self> {
        let taken = record
            .leased
            .compare_exchange(false, true, Acquire, Relaxed);
        taken.ok().map(|_| Self(Arc::clone(record)))
    }

    pub(super) fn record(&self) -> *const Record {
        Arc::as_ptr(&self.0)
    }

    pub(super) fn outlived_domain(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leased.store(false, Release);
    }
}

/// A record, as seen by the thread that holds its lease.
#[derive(Clone, Copy)]
pub(super) struct Owner<'domain>(&'domain Record);

impl<'domain> Owner<'domain> {
    /// # Safety
    ///
    /// The record lives for `'domain`, and the result is used only while this thread leases it.
    #[inline]
    pub(super) unsafe fn new(record: *const Record) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { &*record })
    }

    /// A free slot, past the first `skip`. It stays free until the caller sets it.
    #[inline]
    pub(super) fn free_slot(self, skip: usize) -> &'domain Slot {
        let inline = self.0.slots.free_inline(skip);
        inline.unwrap_or_else(|| self.free_extra_slot())
    }

    /// Like `free_slot`, but never allocates.
    pub(super) fn try_free_slot(self, skip: usize) -> Option<&'domain Slot> {
        let slots = &self.0.slots;
        slots.free_inline(skip).or_else(|| slots.free_extra())
    }

    #[cold]
    fn free_extra_slot(self) -> &'domain Slot {
        self.0.cursor.with_mut(|cursor| {
            // SAFETY: this thread holds the lease, and the search does not come back here.
            self.0.slots.free_extra_or_grow(unsafe { &mut *cursor })
        })
    }
}
