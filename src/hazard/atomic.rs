//! The safe cell.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::RefUnwindSafe;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::{fmt, mem};

use super::domain::Domain;
use super::old_values::OldValues;
use super::state::block;
use super::state::registry::reader_fence;
use super::state::slot::{EMPTY, HeldSlot};
use super::support::announce::announce_and_validate;
use super::thread::{self, ThreadRecord};
use crate::sync::AtomicPtr;

/// A shared value that threads read and replace without locks.
///
/// A reader gets a [`Guard`], and sees the value as it was for as long as it keeps that. Loading,
/// and dropping a reader's guard, never run a destructor.
///
/// ```
/// use hazq::hazard::Atomic;
/// use std::sync::LazyLock;
///
/// static PEERS: LazyLock<Atomic<Vec<u16>>> = LazyLock::new(Atomic::default);
///
/// std::thread::scope(|scope| {
///     for port in [7000, 7001] {
///         scope.spawn(move || drop(PEERS.update(|peers| [peers, &[port][..]].concat())));
///     }
/// });
/// assert_eq!(PEERS.load().len(), 2);
/// ```
///
/// # When old values go
///
/// A replaced value that has a destructor is dropped before `store` returns. The other writes leave
/// their caller with a guard of it, and it is dropped with that guard. If a reader still has it
/// then, it goes at the cell's first write after that reader, at a [`Domain::reclaim`], or with the
/// cell. An [offloaded](Domain::offload) thread leaves all its old values to those.
///
/// Once the cell is dropped, all its old values have been, but for one whose destructor another
/// thread's `reclaim` is running just then. The memory of values that have no destructor is freed
/// in batches.
pub struct Atomic<T> {
    /// From `block`, and never null.
    current: AtomicPtr<T>,
    old: OldValues<T>,
    /// Shares `T` between threads, and drops it on any of them.
    shares: PhantomData<std::sync::Arc<T>>,
}

impl<T: Send + Sync + 'static> Atomic<T> {
    /// Creates a cell in the global domain.
    pub fn new(value: T) -> Self {
        Self::new_in(value, Domain::global())
    }

    /// Creates a cell in `domain`, which it keeps alive.
    pub fn new_in(value: T, domain: &Domain) -> Self {
        let block = block::allocate::<T>();
        // SAFETY: the block is new, and fits a `T`.
        unsafe { block.write(value) };
        Self {
            current: AtomicPtr::new(block),
            old: OldValues::new(domain.clone()),
            shares: PhantomData,
        }
    }

    /// The domain that frees this cell's old values.
    #[inline]
    pub fn domain(&self) -> &Domain {
        self.old.domain()
    }

    /// The current value.
    #[inline]
    pub fn load(&self) -> Guard<'_, T> {
        let domain = self.domain().shared();
        let asymmetric = domain.asymmetric;
        let slot = thread::take_slot(domain, 0);
        let announce = |address| {
            slot.set(address);
            reader_fence(asymmetric);
        };
        // Partner: the exchange that installed the value.
        let load = || self.current.load(Acquire);
        let value = announce_and_validate(EMPTY, load, <*mut T>::addr, announce);
        // SAFETY: the value was still current after the slot had been published.
        unsafe { Guard::new(value, slot, ptr::null()) }
    }

    /// Replaces the value.
    ///
    /// # Panics
    ///
    /// Like every method that writes, this may drop the old value and other garbage of the domain,
    /// and passes on a panic of their destructors. The new value is in place by then. The drop of a
    /// writer's guard does the same.
    #[inline]
    pub fn store(&self, value: T) {
        let (owner, new) = self.boxed(value);
        let old = self.replace(new);
        // SAFETY: this thread unlinked it.
        unsafe { self.old.retire(owner, old) };
    }

    /// Replaces the value, and returns the one replaced.
    pub fn swap(&self, value: T) -> Guard<'_, T> {
        let (owner, new) = self.boxed(value);
        let slot = thread::take_slot(self.domain().shared(), 0);
        slot.set(EMPTY);
        // SAFETY: this thread takes the value out of this cell, and only the guard will retire it.
        let guard = unsafe { Guard::new(self.replace(new), slot, &self.old) };
        self.old.sweep_backlog(owner);
        guard
    }

    /// Stores `new` if the cell still holds the very value that `current` guards. Otherwise hands
    /// `new` back. An equal value that was stored since does not count, nor does another cell's.
    /// On success `current` becomes [a writer's guard](Self#when-old-values-go).
    ///
    /// ```
    /// # let cell = hazq::hazard::Atomic::new(1);
    /// let seen = cell.load();
    /// assert_eq!(cell.compare_exchange(&seen, 2), Ok(()));
    /// assert_eq!(cell.compare_exchange(&seen, 3), Err(3));
    /// ```
    pub fn compare_exchange(&self, current: &Guard<'_, T>, new: T) -> Result<(), T> {
        let (owner, new) = self.boxed(new);
        // The guard keeps the address from being reused. Release as in `replace`; the load that
        // made the guard has done the acquiring.
        match self
            .current
            .compare_exchange(current.value.as_ptr(), new, Release, Relaxed)
        {
            Ok(_) => {
                // A value is only ever in one cell, so the guard borrows this one.
                current.retire_to.set(ptr::from_ref(&self.old).cast());
                self.old.sweep_backlog(owner);
                Ok(())
            }
            // SAFETY: the block was never shared.
            Err(_) => unsafe {
                let rejected = new.read();
                owner.spares().free(new);
                Err(rejected)
            },
        }
    }

    /// Replaces the value with `change(&value)`, and returns the one replaced. If another thread
    /// writes in between, `change` is called again with the newer value.
    pub fn update(&self, mut change: impl FnMut(&T) -> T) -> Guard<'_, T> {
        loop {
            let current = self.load();
            if self.compare_exchange(&current, change(&current)).is_ok() {
                return current;
            }
        }
    }

    /// The current value, which nobody else can be reading.
    pub fn get_mut(&mut self) -> &mut T {
        // SAFETY: guards borrow the cell, so none is left.
        unsafe { &mut *self.current.load(Relaxed) }
    }

    /// Takes the current value out.
    pub fn into_inner(self) -> T {
        let cell = mem::ManuallyDrop::new(self);
        let block = cell.current.load(Relaxed);
        // SAFETY: no guard is left, and the cell is neither used nor dropped after this.
        let (value, old) = unsafe { (block.read(), ptr::read(&cell.old)) };
        // SAFETY: the value has been moved out.
        unsafe { block::free(block) };
        drop(old);
        value
    }

    /// Moves `value` to a block, and returns the record whose spares that came from.
    #[inline]
    fn boxed(&self, value: T) -> (ThreadRecord<'_>, *mut T) {
        let owner = ThreadRecord::get(self.domain().shared());
        let block = owner.spares().allocate::<T>();
        // SAFETY: the block is unused, and fits a `T`.
        unsafe { block.write(value) };
        (owner, block)
    }

    /// Release publishes the new value to `load`. Acquire lets us read and drop the old one.
    #[inline]
    fn replace(&self, new: *mut T) -> *mut T {
        self.current.swap(new, AcqRel)
    }
}

impl<T> Drop for Atomic<T> {
    fn drop(&mut self) {
        // SAFETY: guards borrow the cell, so none is left.
        unsafe { block::delete::<T>(self.current.load(Relaxed).cast()) }
    }
}

impl<T: Default + Send + Sync + 'static> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Send + Sync + 'static> From<T> for Atomic<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: fmt::Debug + Send + Sync + 'static> fmt::Debug for Atomic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Atomic").field(&*self.load()).finish()
    }
}

/// A value of an [`Atomic`], kept alive while the guard is.
///
/// A guard holds back that one value and nothing else, so it may be kept for long. Forgetting it
/// leaks its slot, and the value: a reader's until the cell or the domain goes, a writer's for good.
pub struct Guard<'cell, T> {
    value: NonNull<T>,
    slot: HeldSlot<'cell>,
    /// Null in a reader's guard. In a writer's, the `OldValues<T>` of the cell that the value was
    /// taken out of. Untyped, so that a guard stays covariant in `T`, as a box is.
    retire_to: Cell<*const ()>,
}

impl<T: RefUnwindSafe> RefUnwindSafe for Guard<'_, T> {}

impl<'cell, T> Guard<'cell, T> {
    /// # Safety
    ///
    /// `slot` protects `value` and `retire_to` is null, or the caller has taken `value` out of the
    /// cell of `retire_to`.
    #[inline]
    unsafe fn new(value: *mut T, slot: HeldSlot<'cell>, retire_to: *const OldValues<T>) -> Self {
        Self {
            // SAFETY: a cell is never null.
            value: unsafe { NonNull::new_unchecked(value) },
            slot,
            retire_to: Cell::new(retire_to.cast()),
        }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the guard borrows the cell, and its writer left the retiring of the value to it.
        unsafe {
            if let Some(old) = self.retire_to.get().cast::<OldValues<T>>().as_ref() {
                self.slot.set(EMPTY);
                old.retire_guarded(self.value.as_ptr());
            }
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the slot protects the value, or it has yet to be retired. Nothing changes it
        // while the cell is borrowed.
        unsafe { self.value.as_ref() }
    }
}

impl<T: fmt::Debug> fmt::Debug for Guard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: fmt::Display> fmt::Display for Guard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
