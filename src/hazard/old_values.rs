//! What becomes of the values that a cell has replaced.
//!
//! One that has no destructor goes to the thread's retire list. For any other, the write fences,
//! searches the slots, and drops it if none names it. If one does, it joins the cell's backlog,
//! which every write sweeps for as long as it is not empty.
//!
//! A write may begin after a guard has gone, while the write that saw the guard is still under way.
//! One of the two drops the value. The earlier adds it, fences, and reads the slot again; the later
//! fences, and then reads the backlog. Whichever fences second sees both the value and the free slot.
//! A write that returns a guard takes that step as the guard is dropped.

use std::marker::PhantomData;
use std::mem::needs_drop;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::domain::Domain;
use super::raw::RetireList;
use super::scan;
use super::state::backlog::{Backlog, Delete};
use super::state::block;
use super::state::options::Amount;
use super::state::retired::Retired;
use super::state::slot::Slot;
use super::support::table::Entry;
use super::thread::ThreadRecord;
use crate::panics::Panics;
use crate::sync::AtomicPtr;

pub(super) struct OldValues<T> {
    /// Null until a value has to wait. Then an `Entry<Backlog>` that the cell has claimed.
    backlog: AtomicPtr<()>,
    /// The backlog's deleter. Taken where the cell is made, since a writer may be in a plug-in that
    /// is unloaded first.
    delete: Delete,
    domain: Domain,
    of: PhantomData<fn(T) -> T>,
}

impl<T> OldValues<T> {
    pub(super) fn new(domain: Domain) -> Self {
        Self {
            backlog: AtomicPtr::new(ptr::null_mut()),
            delete: block::delete::<T>,
            domain,
            of: PhantomData,
        }
    }

    #[inline]
    pub(super) fn domain(&self) -> &Domain {
        &self.domain
    }

    /// # Safety
    ///
    /// The caller took `old` out of the cell, `owner` is of the cell's domain, and `T` may be
    /// dropped on any thread at any time.
    #[inline(always)]
    pub(super) unsafe fn retire(&self, owner: ThreadRecord<'_>, old: *mut T) {
        // SAFETY: the caller's promise.
        unsafe {
            if !needs_drop::<T>() {
                let old = Retired::plain_block(old);
                return scan::retire(self.domain.shared(), owner, old, size_of::<T>());
            }
            let offloaded = owner.record().offloads.any();
            drop(owner);
            match offloaded {
                true => self.leave_to_reclaimer(old),
                false => self.drop_unless_guarded(old),
            }
        }
    }

    /// For a write that leaves its own old value to a guard.
    #[inline]
    pub(super) fn sweep_backlog(&self, owner: ThreadRecord<'_>) {
        let offloaded = owner.record().offloads.any();
        drop(owner);
        if let Some(backlog) = self.waiting().filter(|_| !offloaded) {
            self.sweep(backlog, Panics::default());
        }
    }

    /// For the drop of a writer's guard. Out of line, since every reader's guard has the call.
    ///
    /// # Safety
    ///
    /// As for `retire`.
    #[inline(never)]
    pub(super) unsafe fn retire_guarded(&self, old: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { self.retire(ThreadRecord::get(self.domain.shared()), old) }
    }

    /// # Safety
    ///
    /// The caller took `old` out of the cell.
    unsafe fn drop_unless_guarded(&self, old: *mut T) {
        let domain = self.domain.shared();
        if domain.scan_fence().is_err() {
            // SAFETY: the caller's promise.
            unsafe { self.defer(old, None) };
            return;
        }
        let guard = domain.find_guard(old.addr());
        let mut panics = Panics::default();
        // SAFETY: it is unlinked, and after the fence only a slot that names it can be using it.
        let backlog = unsafe {
            if guard.is_some() {
                Some(self.defer(old, guard))
            } else {
                panics.catch(|| self.delete(old));
                self.waiting()
            }
        };
        match backlog {
            Some(backlog) => self.sweep(backlog, panics),
            None => panics.resume(),
        }
    }

    /// # Safety
    ///
    /// The caller took `old` out of the cell.
    unsafe fn leave_to_reclaimer(&self, old: *mut T) {
        let domain = self.domain.shared();
        // SAFETY: the caller's promise.
        let backlog = unsafe { self.defer(old, None) };
        let objects = backlog.len();
        let bytes = objects.saturating_mul(size_of::<T>());
        if (Amount { objects, bytes }).reaches(domain.options.offloaded_limit()) {
            domain.count_scan();
            self.sweep(backlog, Panics::default());
        }
    }

    /// # Safety
    ///
    /// The caller took `old` out of the cell.
    #[inline(never)]
    unsafe fn defer(&self, old: *mut T, guard: Option<&Slot>) -> &RetireList {
        let backlog = &self.backlog().unwrap_or_else(|| self.open_backlog()).values;
        // SAFETY: slots live as long as the domain.
        unsafe { backlog.add(old.cast(), guard) };
        backlog
    }

    /// Drops the values that no slot protects, and then passes on the first panic.
    #[inline(never)]
    fn sweep(&self, backlog: &RetireList, mut panics: Panics) {
        let domain = self.domain.shared();
        let horizon = backlog.horizon();
        if domain.scan_fence().is_ok() {
            // SAFETY: the fence has followed the reading of the horizon.
            for old in unsafe { backlog.scan(horizon, |address| domain.find_guard(address)) } {
                // SAFETY: the sweep has claimed it.
                panics.catch(|| unsafe { self.delete(old.take().cast()) });
            }
        }
        panics.resume();
    }

    /// # Safety
    ///
    /// `old` is a block that nothing else uses.
    #[inline]
    unsafe fn delete(&self, old: *mut T) {
        // The record is looked up after the destructor, which may end on another thread.
        // SAFETY: the caller's promise.
        unsafe {
            block::drop_then(old, || {
                ThreadRecord::get(self.domain.shared()).spares().free(old);
            });
        }
    }

    #[inline]
    fn backlog(&self) -> Option<&Entry<Backlog>> {
        // Partner: the exchange in `open_backlog`. The backlog is then seen opened.
        // SAFETY: the domain keeps it.
        unsafe { self.backlog.load(Acquire).cast::<Entry<Backlog>>().as_ref() }
    }

    /// The backlog, unless it is empty.
    #[inline]
    fn waiting(&self) -> Option<&RetireList> {
        Some(&self.backlog()?.values).filter(|values| values.len() > 0)
    }

    #[cold]
    fn open_backlog(&self) -> &Entry<Backlog> {
        let ours = Backlog::open(&self.domain.shared().backlogs, self.delete);
        let (none, new) = (ptr::null_mut(), ptr::from_ref(ours).cast_mut().cast());
        // Partner: `backlog`.
        if (self.backlog.compare_exchange(none, new, Release, Relaxed)).is_err() {
            ours.release();
        }
        self.backlog().expect("one of the writers has opened it")
    }
}

impl<T> Drop for OldValues<T> {
    fn drop(&mut self) {
        let Some(backlog) = self.backlog() else {
            return;
        };
        let mut panics = Panics::default();
        for old in backlog.values.drain() {
            // SAFETY: guards borrow the cell, so none is left.
            panics.catch(|| unsafe { block::delete::<T>(old) });
        }
        backlog.release();
        panics.resume();
    }
}
