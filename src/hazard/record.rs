//! What a domain keeps for each thread: its slots and its retire list.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chain::Chain;
use super::retired::Retired;
use super::ring::Ring;
use super::scan::Ledger;
use super::slot::{Cursor, Slot, Slots};
use crate::sync::{Arc, AtomicBool, MODEL, UnsafeCell};

const SMALLEST_RING: usize = if MODEL { 1 } else { 128 };

/// Aligned so that two threads' slots never share a cache line.
#[repr(C, align(128))]
pub(super) struct Record {
    pub(super) slots: Slots,
    leased: AtomicBool,
    /// The retire list. Usually one ring, allocated by the first retirement.
    rings: Chain<Ring>,
    private: UnsafeCell<Private>,
}

/// The part of a record that only its owner touches.
#[derive(Default)]
struct Private {
    cursor: Cursor,
    /// The one of `rings` that last had room.
    ring: Option<NonNull<Ring>>,
    ledger: Ledger,
    attachment: Option<&'static (dyn Any + Send + Sync)>,
}

// SAFETY: `private` points only into the record itself.
unsafe impl Send for Record {}
// SAFETY: `private` is reached only through `Owner`, which one thread has at a time.
unsafe impl Sync for Record {}

impl Record {
    /// A hint: it may change at once.
    pub(super) fn is_leased(&self) -> bool {
        self.leased.load(Relaxed)
    }

    pub(super) fn pending(&self) -> usize {
        self.rings.iter().map(Ring::len).sum()
    }

    pub(super) fn take_retired(&self, taken: &mut Vec<Retired>) {
        self.rings.iter().for_each(|ring| ring.take(taken));
    }
}

/// One thread's ownership of a record. It shares the allocation with the domain, since either may
/// go first.
pub(super) struct Lease(Arc<Record>);

impl Lease {
    /// A new record, for the registry to list, and its first lease.
    pub(super) fn first() -> (Arc<Record>, Self) {
        let record = Arc::new(Record {
            slots: Slots::new(),
            leased: AtomicBool::new(true),
            rings: Chain::new(),
            private: UnsafeCell::new(Private::default()),
        });
        (Arc::clone(&record), Self(record))
    }

    pub(super) fn try_take(record: &Arc<Record>) -> Option<Self> {
        // Acquire: pairs with the drop of the previous lease.
        let taken = record
            .leased
            .compare_exchange(false, true, Acquire, Relaxed);
        let lease = taken.ok().map(|_| Self(Arc::clone(record)))?;
        Owner(record).with_ledger(Ledger::change_hands);
        Some(lease)
    }

    pub(super) fn record(&self) -> *const Record {
        Arc::as_ptr(&self.0)
    }

    pub(super) fn outlived_domain(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl Drop for Lease {
    /// The retire list stays, for the next owner or anybody's scan. Deleters are not run here,
    /// where the thread-locals that they need may be gone.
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

    pub(super) fn record(self) -> &'domain Record {
        self.0
    }

    /// `access` must neither run a deleter nor use this `Owner`.
    #[inline]
    fn with_private<R>(self, access: impl FnOnce(&mut Private) -> R) -> R {
        // SAFETY: this thread holds the lease, and calls do not nest.
        self.0
            .private
            .with_mut(|private| access(unsafe { &mut *private }))
    }

    /// `access` must neither run a deleter nor use this `Owner`.
    #[inline]
    pub(super) fn with_ledger<R>(self, access: impl FnOnce(&mut Ledger) -> R) -> R {
        self.with_private(|private| access(&mut private.ledger))
    }

    /// The record's attachment, made on first use.
    pub(super) fn attachment<T: Default + Send + Sync + 'static>(self) -> Option<&'static T> {
        let attached = self.with_private(|private| private.attachment);
        let attached = attached.unwrap_or_else(|| Box::leak(Box::<T>::default()));
        self.with_private(|private| private.attachment = Some(attached));
        attached.downcast_ref()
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
        self.with_private(|private| self.0.slots.free_extra_or_grow(&mut private.cursor))
    }

    /// Adds `object` to the retire list.
    #[inline]
    pub(super) fn push(self, object: Retired) {
        let pushed = match self.with_private(|private| private.ring) {
            // SAFETY: rings live as long as their record, which this thread owns.
            Some(ring) => unsafe { ring.as_ref().try_push(object) },
            None => Err(object),
        };
        if let Err(object) = pushed {
            self.push_to_another_ring(object);
        }
    }

    #[cold]
    fn push_to_another_ring(self, mut object: Retired) {
        loop {
            for ring in self.0.rings.iter() {
                // SAFETY: this thread owns the record.
                match unsafe { ring.try_push(object) } {
                    Ok(()) => return self.with_private(|private| private.ring = Some(ring.into())),
                    Err(back) => object = back,
                }
            }
            // Sized by the backlog, not by the last ring, which a stalled taker may have blocked.
            let capacity = self.0.pending().max(SMALLEST_RING);
            self.0.rings.push(Ring::with_capacity(capacity));
        }
    }

    /// Makes room for `objects`, so that retiring them allocates nothing.
    pub(super) fn reserve(self, objects: usize) {
        if self.0.rings.iter().all(|ring| ring.capacity() < objects) {
            self.0.rings.push(Ring::with_capacity(objects));
        }
    }
}
