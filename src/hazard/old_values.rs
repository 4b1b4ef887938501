//! What becomes of the values that a cell has replaced.
//!
//! One that has no destructor goes to the thread's retire list. For any other, the write fences,
//! searches the slots, and drops it if none names it. If one does, it joins the cell's backlog,
//! which every write sweeps for as long as it is not empty. So does the drop of a writer's own guard.
//!
//! A write may begin after a guard has gone, while the write that saw the guard is still under way.
//! One of the two drops the value. The earlier adds it, fences, and reads the slot again; the later
//! fences, and then reads the backlog. Whichever fences second sees both the value and the free slot.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::needs_drop;
use std::panic::RefUnwindSafe;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::domain::Domain;
use super::raw::RetireList;
use super::scan;
use super::state::backlog::{Backlog, Pin};
use super::state::block;
use super::state::options::Amount;
use super::state::retired::Retired;
use super::state::slot::Slot;
use super::support::table::Entry;
use super::thread::ThreadRecord;
use crate::panics::Panics;
use crate::sync::AtomicPtr;

pub(super) struct OldValues<T> {
    /// Null until a value has to wait. Then a `Pin`, from `into_raw`.
    backlog: AtomicPtr<()>,
    /// The backlog's deleter. Taken where the cell is made, since a writer may be in a plug-in that
    /// is unloaded first.
    delete: unsafe fn(*mut ()),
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

    /// `guard` is the writer's own slot, if that protects `old`.
    ///
    /// # Safety
    ///
    /// The caller took `old` out of the cell, and `owner` is of the cell's domain.
    #[inline(always)]
    pub(super) unsafe fn retire(&self, owner: ThreadRecord<'_>, old: *mut T, guard: Option<&Slot>)
    where
        T: Send + 'static,
    {
        // SAFETY: the caller's promise, and `T` may be dropped on any thread at any time.
        unsafe {
            if !needs_drop::<T>() {
                let old = Retired::plain_block(old);
                return scan::retire(self.domain.shared(), owner, old, size_of::<T>());
            }
            let offloaded = owner.record().offloads.any();
            drop(owner);
            match (offloaded, guard) {
                (true, _) => self.leave_to_reclaimer(old),
                (false, None) => self.drop_unless_guarded(old),
                (false, Some(_)) => self.sweep(self.defer(old, guard), Panics::default()),
            }
        }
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
                self.backlog().filter(|backlog| backlog.len() > 0)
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
        let backlog = self.backlog().unwrap_or_else(|| self.open_backlog());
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
            // SAFETY: the cell's pin lasts, and the fence has followed the reading of the horizon.
            for old in unsafe { backlog.scan(horizon, |address| domain.find_guard(address)) } {
                // SAFETY: the sweep has claimed it.
                panics.catch(|| unsafe { self.delete(old.take().cast()) });
            }
        }
        panics.resume();
    }

    #[inline(never)]
    fn sweep_unless_offloaded(&self) {
        let offloaded = || {
            ThreadRecord::get(self.domain.shared())
                .record()
                .offloads
                .any()
        };
        if let Some(backlog) = self.backlog().filter(|_| !offloaded()) {
            self.sweep(backlog, Panics::default());
        }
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
    fn backlog(&self) -> Option<&RetireList> {
        // Partner: the exchange in `open_backlog`. The backlog is then seen opened.
        let backlog = self.backlog.load(Acquire).cast::<Entry<Backlog>>();
        // SAFETY: the domain keeps it, and the cell's pin keeps it this cell's.
        unsafe { backlog.as_ref().map(|entry| entry.values()) }
    }

    #[cold]
    fn open_backlog(&self) -> &RetireList {
        let ours = Pin::open(&self.domain.shared().backlogs, self.delete).into_raw();
        // Partners: `backlog`, and the failure of this exchange on another thread.
        // Loom cannot see this: the failure matters only with more backlogs than a model has.
        let exchange =
            (self.backlog).compare_exchange(ptr::null_mut(), ours.cast(), Release, Acquire);
        // SAFETY: both pointers are pins, and ours was never shared if it lost.
        unsafe {
            let theirs = exchange.err().inspect(|_| drop(Pin::from_raw(ours)));
            (*theirs.map_or(ours, <*mut ()>::cast)).values()
        }
    }
}

impl<T> Drop for OldValues<T> {
    fn drop(&mut self) {
        let backlog = self.backlog.load(Relaxed);
        if backlog.is_null() {
            return;
        }
        let mut panics = Panics::default();
        // SAFETY: the pin is the cell's. Guards borrow the cell, so none is left.
        unsafe {
            let backlog = Pin::from_raw(backlog.cast());
            for old in backlog.drain() {
                panics.catch(|| block::delete::<T>(old));
            }
        }
        panics.resume();
    }
}

/// The part of a guard that drops the old value, once the guard has become a writer's.
pub(super) struct SweepOnDrop<T> {
    /// Null, or an `OldValues<T>`. Untyped, so that a guard stays covariant in `T`, as a box is.
    old: Cell<*const ()>,
    of: PhantomData<*const T>,
}

impl<T> RefUnwindSafe for SweepOnDrop<T> {}

impl<T> SweepOnDrop<T> {
    #[inline]
    pub(super) fn unarmed() -> Self {
        Self {
            old: Cell::new(ptr::null()),
            of: PhantomData,
        }
    }

    /// # Safety
    ///
    /// `old` outlives this.
    #[inline]
    pub(super) unsafe fn arm(&self, old: &OldValues<T>) {
        self.old.set(ptr::from_ref(old).cast());
    }
}

impl<T> Drop for SweepOnDrop<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the promise of `arm`'s caller.
        let old = unsafe { self.old.get().cast::<OldValues<T>>().as_ref() };
        if let Some(old) = old.filter(|_| needs_drop::<T>()) {
            old.sweep_unless_offloaded();
        }
    }
}
