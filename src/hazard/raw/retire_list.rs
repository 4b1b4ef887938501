//! Unlinked objects, and the scan that finds those that no slot protects.
//!
//! Any thread may add and any may scan, and none takes the others' work out of sight. An object
//! stays listed while it is looked at, and is claimed only as it is about to be freed or reused. So
//! a thread that stalls anywhere holds back at most one.
//!
//! # Invariants
//!
//! - Each object gets a *ticket*, one higher than the last, after it has been unlinked. A scan
//!   reads the latest ticket, its *horizon*, before its fence, and passes over later ones. So it
//!   judges only objects that were unlinked before the fence.
//! - The exchange of an entry's ticket for `VACANT` claims the object. Tickets are never reused, so
//!   it fails if the entry has been emptied and filled again since the slots were read.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::{mem, ptr};

use super::slot::Slot;
use crate::hazard::support::table::{Entry, Table};
use crate::sync::{AtomicPtr, AtomicU64, const_fn};

const VACANT: u64 = 0;

#[derive(Default)]
pub(crate) struct RetireList {
    latest_ticket: AtomicU64,
    objects: Table<Retired>,
}

#[derive(Default)]
struct Retired {
    ticket: AtomicU64,
    object: AtomicPtr<()>,
    /// The slot that was last seen to protect it, or null. While that still does, a scan need not
    /// search the others.
    guard: AtomicPtr<Slot>,
}

impl RetireList {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self { latest_ticket: AtomicU64::new(VACANT), objects: Table::new() }
        }
    }

    /// A list that holds so many objects without allocating.
    pub(crate) fn with_capacity(objects: usize) -> Self {
        Self {
            objects: Table::with_capacity(objects),
            ..Self::new()
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.objects.len()
    }

    /// Adds an object that has been unlinked, and a slot that is known to protect it, if any.
    ///
    /// # Safety
    ///
    /// That slot lives for as long as the list is scanned.
    pub(crate) unsafe fn add(&self, object: *mut (), guard: Option<&Slot>) {
        let entry = self.objects.claim();
        entry.object.store(object, Relaxed);
        entry.remember(guard);
        self.issue_ticket(entry);
    }

    fn issue_ticket(&self, entry: &Retired) {
        // Partner: `horizon`.
        let ticket = self.latest_ticket.fetch_add(1, Release) + 1;
        entry.ticket.store(ticket, Relaxed);
    }

    pub(crate) fn horizon(&self) -> u64 {
        // Partner: `issue_ticket`. The objects up to it are then seen listed and unlinked.
        self.latest_ticket.load(Acquire)
    }

    /// Claims, one at a time, the objects up to `horizon` for which `find_guard` finds no slot.
    ///
    /// # Safety
    ///
    /// The scan's fence has followed the reading of `horizon`. `find_guard` searches every slot in
    /// which these objects are announced, and those live for as long as the list is scanned.
    pub(crate) unsafe fn scan<'a>(
        &'a self,
        horizon: u64,
        find_guard: impl Fn(usize) -> Option<&'a Slot>,
    ) -> impl Iterator<Item = Claimed<'a>> {
        self.claim_where(horizon, move |entry, address| {
            // Partner: `remember`. The slot is then seen initialised.
            // Loom cannot see this: it takes a new slot, and more steps than a model can have.
            // SAFETY: the promises of this function and of `add`.
            let known = unsafe { entry.guard.load(Acquire).as_ref() };
            if known.is_some_and(|slot| slot.protects(address)) {
                return false;
            }
            let guard = find_guard(address);
            if guard.is_some() {
                entry.remember(guard);
            }
            guard.is_none()
        })
    }

    /// Takes every object, one at a time, protected or not.
    pub(crate) fn drain(&self) -> impl Iterator<Item = *mut ()> {
        self.claim_where(u64::MAX, |_, _| true).map(Claimed::take)
    }

    fn claim_where(
        &self,
        horizon: u64,
        is_unused: impl Fn(&Retired, usize) -> bool,
    ) -> impl Iterator<Item = Claimed<'_>> {
        self.objects.iter().filter_map(move |entry| {
            let ticket = entry.ticket.load(Relaxed);
            if ticket == VACANT || ticket > horizon {
                return None;
            }
            if !is_unused(entry, entry.object.load(Relaxed).addr()) {
                return None;
            }
            let claim = (entry.ticket).compare_exchange(ticket, VACANT, Relaxed, Relaxed);
            claim.ok().map(|_| Claimed { list: self, entry })
        })
    }
}

impl Retired {
    fn remember(&self, guard: Option<&Slot>) {
        let guard = guard.map_or(ptr::null(), ptr::from_ref);
        // Partner: the load in `scan`.
        // Loom cannot see this: it takes a new slot, and more steps than a model can have.
        self.guard.store(guard.cast_mut(), Release);
    }
}

/// An object that nothing protects, in one thread's hands. Dropping this puts it back on the list,
/// which never allocates.
pub(crate) struct Claimed<'list> {
    list: &'list RetireList,
    entry: &'list Entry<Retired>,
}

impl Claimed<'_> {
    pub(crate) fn object(&self) -> *mut () {
        self.entry.object.load(Relaxed)
    }

    /// Takes the object off the list for good.
    pub(crate) fn take(self) -> *mut () {
        let object = self.object();
        mem::ManuallyDrop::new(self).entry.release();
        object
    }
}

impl Drop for Claimed<'_> {
    fn drop(&mut self) {
        self.list.issue_ticket(self.entry);
    }
}
