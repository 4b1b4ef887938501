//! One cell's old values that wait for their destructor: a guard held them when they were
//! replaced, or the writer was offloaded.
//!
//! Three parties may drop such a value: the cell's next write, the cell's own drop, and
//! `Domain::reclaim`. None takes the others' work out of sight. A value stays listed while it is
//! looked at, and is claimed only as its destructor is about to run.
//!
//! # Invariants
//!
//! - Each value gets a *ticket*, one higher than the last, after it has been unlinked. A sweep
//!   reads the latest ticket, its *horizon*, before its fence, and passes over later ones. So it
//!   judges only values that were unlinked before the fence.
//! - The exchange of an entry's ticket for `VACANT` claims the value. Tickets are never reused, so
//!   it fails if the entry has been emptied and filled again since the slots were read.
//! - The cell holds one `Pin`, and so does each `reclaim` that is looking. The last pin to go frees
//!   the entries, and leaves the header to another cell.

use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::slot::Slot;
use crate::hazard::support::table::{Entry, Table};
use crate::sync::{AtomicPtr, AtomicU64, AtomicUsize, UnsafeCell};

const VACANT: u64 = 0;

/// Drops a value of the cell's type, and frees its block.
pub(crate) type Delete = unsafe fn(*mut ());

pub(crate) struct Backlog {
    pins: AtomicUsize,
    len: AtomicUsize,
    latest_ticket: AtomicU64,
    values: Table<OldValue>,
    /// Written only before the first pin.
    delete: UnsafeCell<Delete>,
}

#[derive(Default)]
struct OldValue {
    ticket: AtomicU64,
    block: AtomicPtr<()>,
    /// The slot that was last seen to protect it, or null. While that still does, a sweep need
    /// not search the others.
    guard: AtomicPtr<Slot>,
}

// SAFETY: `delete` is written while nothing is pinned, and read only under a pin.
unsafe impl Sync for Backlog {}

impl Default for Backlog {
    fn default() -> Self {
        Self {
            pins: AtomicUsize::new(0),
            len: AtomicUsize::new(0),
            latest_ticket: AtomicU64::new(VACANT),
            values: Table::new(),
            delete: UnsafeCell::new(drop),
        }
    }
}

impl Backlog {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// The latest ticket. The scan fence that follows pairs with the addition in `add`, so the
    /// values up to it are seen listed and unlinked.
    pub(crate) fn horizon(&self) -> u64 {
        self.latest_ticket.load(Relaxed)
    }

    /// # Safety
    ///
    /// The caller is the backlog's cell, and has unlinked `block`.
    pub(crate) unsafe fn add(&self, block: *mut (), guard: Option<&Slot>) {
        let old = self.values.claim();
        old.block.store(block, Relaxed);
        old.remember(guard);
        self.len.fetch_add(1, Relaxed);
        // Release: pairs with `horizon`.
        let ticket = self.latest_ticket.fetch_add(1, Release) + 1;
        old.ticket.store(ticket, Relaxed);
    }

    /// Claims, one at a time, the values up to `horizon` for which `find_guard` finds no slot.
    ///
    /// # Safety
    ///
    /// The backlog is pinned. The domain's scan fence has followed the reading of `horizon`, and
    /// `find_guard` searches all its slots.
    pub(crate) unsafe fn sweep<'a>(
        &'a self,
        horizon: u64,
        find_guard: impl Fn(usize) -> Option<&'a Slot>,
    ) -> impl Iterator<Item = *mut ()> {
        self.claim_where(horizon, move |old, address| {
            // Acquire: pairs with `remember`, and so sees the slot initialised.
            // Loom cannot see this: it takes a new slot, and more steps than a model can have.
            // SAFETY: slots live as long as the domain.
            let known = unsafe { old.guard.load(Acquire).as_ref() };
            if known.is_some_and(|slot| slot.protects(address)) {
                return false;
            }
            let guard = find_guard(address);
            if guard.is_some() {
                old.remember(guard);
            }
            guard.is_none()
        })
    }

    /// Claims every value, one at a time.
    ///
    /// # Safety
    ///
    /// The caller is the backlog's cell, and no guard of that is left.
    pub(crate) unsafe fn drain(&self) -> impl Iterator<Item = *mut ()> {
        self.claim_where(u64::MAX, |_, _| true)
    }

    fn claim_where(
        &self,
        horizon: u64,
        is_unused: impl Fn(&OldValue, usize) -> bool,
    ) -> impl Iterator<Item = *mut ()> {
        self.values.iter().filter_map(move |old| {
            let ticket = old.ticket.load(Relaxed);
            if ticket == VACANT || ticket > horizon {
                return None;
            }
            let block = old.block.load(Relaxed);
            if !is_unused(old, block.addr()) {
                return None;
            }
            (old.ticket
                .compare_exchange(ticket, VACANT, Relaxed, Relaxed))
            .ok()?;
            self.len.fetch_sub(1, Relaxed);
            old.release();
            Some(block)
        })
    }
}

impl OldValue {
    fn remember(&self, guard: Option<&Slot>) {
        let guard = guard.map_or(ptr::null(), ptr::from_ref);
        // Release: pairs with the load in `sweep`. Loom cannot see this: as there.
        self.guard.store(guard.cast_mut(), Release);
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
        // Release: pairs with `try_new`.
        backlog.pins.store(1, Release);
        Self(backlog)
    }

    /// Fails if the backlog has no cell.
    pub(crate) fn try_new(backlog: &'domain Entry<Backlog>) -> Option<Self> {
        let one_more = |pins| (pins > 0).then_some(pins + 1);
        // Acquire: pairs with `open`, and so sees `delete`, and the last cell's entries freed.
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
    type Target = Backlog;

    fn deref(&self) -> &Backlog {
        self.0
    }
}

impl Drop for Pin<'_> {
    fn drop(&mut self) {
        // AcqRel: pairs with itself, so that the last pin comes after what the others did.
        if self.pins.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: only pins use the entries, and there is none until the next `open`.
            unsafe { self.values.clear() };
            self.0.release();
        }
    }
}
