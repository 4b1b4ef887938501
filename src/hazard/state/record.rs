//! What a domain keeps for each thread that uses it.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use portable_atomic::AtomicU64;

use super::block::Spares;
use super::slot::Slots;
use super::thread_list::{OwnList, ThreadList};
use crate::hazard::support::pool::{Idle, Member, Pool};
use crate::sync::UnsafeCell;

/// Aligned so that two threads' slots never share a cache line.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Record {
    pub(crate) slots: Slots,
    pub(crate) offloads: Offloads,
    spares: Spares,
    /// Leased at the thread's first retirement, so that readers have none.
    list: UnsafeCell<Option<NonNull<Member<ThreadList>>>>,
}

// SAFETY: the list belongs to the same domain, and the spare blocks to the record.
unsafe impl Send for Record {}
// SAFETY: the private fields are reached only through `Owner`, which one thread has at a time.
unsafe impl Sync for Record {}

impl Idle for Record {
    fn is_idle(&self) -> bool {
        self.slots.are_free()
    }
}

/// The number of the record's lease, over the count of that lease's live `Offload` guards.
///
/// A guard may be leaked, outlive its lease, or be dropped on another thread. None of that may
/// reach the next leaseholder. The word guards no data, so it is not modelled.
#[derive(Default)]
pub(crate) struct Offloads(AtomicU64);

impl Offloads {
    const COUNT: u64 = u32::MAX as u64;

    /// Returns the number of the lease, for `end`.
    pub(crate) fn begin(&self) -> u64 {
        self.0.fetch_add(1, Relaxed) & !Self::COUNT
    }

    pub(crate) fn end(&self, lease: u64) {
        let one_fewer = |word: u64| (word & !Self::COUNT == lease).then(|| word - 1);
        let _ = self.0.fetch_update(Relaxed, Relaxed, one_fewer);
    }

    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.0.load(Relaxed) & Self::COUNT > 0
    }

    fn next_lease(&self) {
        let next = (self.0.load(Relaxed) | Self::COUNT).wrapping_add(1);
        self.0.store(next, Relaxed);
    }
}

impl Record {
    pub(crate) fn was_ever_leased(&self) -> bool {
        self.offloads.0.load(Relaxed) != 0
    }
}

/// A record, as seen by the thread that holds its lease.
///
/// Never keep one across a destructor or a deleter. That may suspend a coroutine, which then goes
/// on in another thread.
#[derive(Clone, Copy)]
pub(crate) struct Owner<'domain>(&'domain Member<Record>);

impl<'domain> Owner<'domain> {
    pub(crate) fn lease(records: &'domain Pool<Record>) -> Self {
        let record = records.lease();
        record.offloads.next_lease();
        record.slots.reset_count();
        Self(record)
    }

    /// Ends the lease. The garbage stays in its list, for the next leaseholder or anybody's scan:
    /// deleters are not run here, where the thread-locals that they need may be gone.
    ///
    /// # Safety
    ///
    /// The pools are those that the record and its list came from, and no copy is used again.
    pub(crate) unsafe fn give_back(self, records: &Pool<Record>, lists: &Pool<ThreadList>) {
        self.spares().clear();
        if let Some(list) = self.with_list(Option::take) {
            // SAFETY: the list lives as long as its pool.
            lists.give_back(unsafe { list.as_ref() });
        }
        records.give_back(self.0);
    }

    /// # Safety
    ///
    /// The record lives for `'domain`, and the result is used only while this thread leases it.
    #[inline]
    pub(crate) unsafe fn from_raw(record: NonNull<Member<Record>>) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { record.as_ref() })
    }

    pub(crate) fn into_raw(self) -> NonNull<Member<Record>> {
        self.0.into()
    }

    #[inline]
    pub(crate) fn record(self) -> &'domain Record {
        self.0
    }

    #[inline]
    pub(crate) fn spares(self) -> &'domain Spares {
        &self.0.spares
    }

    /// `access` must not call the allocator, which may use the domain.
    #[inline]
    fn with_list<R>(self, access: impl FnOnce(&mut Option<NonNull<Member<ThreadList>>>) -> R) -> R {
        // SAFETY: this thread holds the lease, and calls do not nest.
        (self.0.list).with_mut(|list| access(unsafe { &mut *list }))
    }

    /// This thread's retire list, which it leases from `lists` if it has none.
    #[inline]
    pub(crate) fn list(self, lists: &'domain Pool<ThreadList>) -> OwnList<'domain> {
        let list = self.with_list(|list| *list);
        let list = list.unwrap_or_else(|| self.lease_list(lists));
        // SAFETY: the list lives as long as its pool, and is leased for as long as the record.
        unsafe { OwnList::new(list.as_ref()) }
    }

    #[cold]
    fn lease_list(self, lists: &Pool<ThreadList>) -> NonNull<Member<ThreadList>> {
        let list = lists.lease().into();
        self.with_list(|own| *own.insert(list))
    }
}
