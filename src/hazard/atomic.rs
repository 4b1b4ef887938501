//! The safe cell.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::{fmt, mem};

use super::domain::Domain;
use super::protect::reader_fence;
use super::slot::Slot;
use super::{block, local};
use crate::sync::AtomicPtr;

/// A shared value that threads read and replace without locks.
///
/// A reader gets a [`Guard`], and sees the value as it was for as long as it keeps that. A replaced
/// value is dropped some time after its last guard, by whichever thread then scans: one that
/// writes, calls [`Domain::reclaim`] or runs a [`Reclaimer`](super::Reclaimer). Loading and
/// dropping a guard never run a destructor.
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
pub struct Atomic<T> {
    /// From `block::new`, and never null.
    current: AtomicPtr<T>,
    domain: Domain,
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
        Self {
            current: AtomicPtr::new(block::new(value)),
            domain: domain.clone(),
            shares: PhantomData,
        }
    }

    /// The domain that frees this cell's old values.
    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    /// The current value.
    #[inline]
    pub fn load(&self) -> Guard<'_, T> {
        let registry = self.domain.registry();
        local::with_record(registry, |owner| {
            let slot = owner.free_slot(0);
            let mut announced = self.current.load(Relaxed);
            loop {
                slot.set(announced.addr());
                reader_fence(registry.asymmetric);
                // Acquire: pairs with the exchange that installed it. The guard takes this pointer,
                // since `announced` may be that of an earlier value at the same address.
                let value = self.current.load(Acquire);
                if value == announced {
                    // SAFETY: the value was still current after the slot had been published.
                    return unsafe { Guard::new(value, slot) };
                }
                announced = value;
            }
        })
    }

    /// Replaces the value.
    ///
    /// # Panics
    ///
    /// Like every method that writes, this may drop older values of the domain, and passes on a
    /// panic of their destructors. The new value is in place by then.
    #[inline]
    pub fn store(&self, value: T) {
        let old = self.replace(value);
        // SAFETY: this thread unlinked it.
        unsafe { self.retire(old) };
    }

    /// Replaces the value, and returns the one replaced.
    pub fn swap(&self, value: T) -> Guard<'_, T> {
        let old = self.replace(value);
        let guard = local::with_record(self.domain.registry(), |owner| {
            let slot = owner.free_slot(0);
            slot.set(old.addr());
            // SAFETY: the slot is set before the value is retired, so every scan of it sees that.
            unsafe { Guard::new(old, slot) }
        });
        // SAFETY: this thread unlinked it.
        unsafe { self.retire(old) };
        guard
    }

    /// Stores `new` if the cell still holds the very value that `current` guards. Otherwise hands
    /// `new` back. An equal value that was stored since does not count, nor does another cell's.
    ///
    /// ```
    /// # let cell = hazq::hazard::Atomic::new(1);
    /// let seen = cell.load();
    /// assert_eq!(cell.compare_exchange(&seen, 2), Ok(()));
    /// assert_eq!(cell.compare_exchange(&seen, 3), Err(3));
    /// ```
    pub fn compare_exchange(&self, current: &Guard<'_, T>, new: T) -> Result<(), T> {
        let new = block::new(new);
        // The guard keeps the address from being reused. Release as in `replace`; the load that
        // made the guard has done the acquiring.
        match self
            .current
            .compare_exchange(current.value.as_ptr(), new, Release, Relaxed)
        {
            Ok(old) => {
                // SAFETY: this thread unlinked it.
                unsafe { self.retire(old) };
                Ok(())
            }
            // SAFETY: the block was never shared.
            Err(_) => Err(unsafe { block::into_inner(new) }),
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
        // SAFETY: no guard is left, and the cell is neither used nor dropped after this.
        let (value, domain) = unsafe {
            (
                block::into_inner(cell.current.load(Relaxed)),
                ptr::read(&cell.domain),
            )
        };
        drop(domain);
        value
    }

    /// Release publishes the new value to `load`. Acquire lets us read and drop the old one.
    #[inline]
    fn replace(&self, value: T) -> *mut T {
        self.current.swap(block::new(value), AcqRel)
    }

    /// # Safety
    ///
    /// The caller took `old` out of `current`.
    #[inline]
    unsafe fn retire(&self, old: *mut T) {
        // SAFETY: it is an unlinked block, its guards are of this domain, and `T` may be dropped
        // on any thread at any time.
        unsafe { self.domain.retire_with(old, |old| block::delete(old)) }
    }
}

impl<T> Drop for Atomic<T> {
    fn drop(&mut self) {
        // SAFETY: guards borrow the cell, so none is left.
        unsafe { block::delete(self.current.load(Relaxed)) }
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
/// leaks its slot, and the value until the domain goes.
pub struct Guard<'cell, T> {
    value: NonNull<T>,
    slot: &'cell Slot,
}

impl<'cell, T> Guard<'cell, T> {
    /// # Safety
    ///
    /// `slot` protects `value`, and is the guard's to release.
    #[inline]
    unsafe fn new(value: *mut T, slot: &'cell Slot) -> Self {
        // SAFETY: a cell is never null.
        let value = unsafe { NonNull::new_unchecked(value) };
        Self { value, slot }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the slot protects the value, and nothing changes it while the cell is borrowed.
        unsafe { self.value.as_ref() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.slot.release();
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
