//! A pointer and a tag that change together.

use core::fmt;
use core::marker::PhantomData;
use core::sync::atomic::Ordering;

use crate::sync::{AtomicPair, const_fn};

/// A pointer with a tag, usually a count of the changes made to an [`AtomicTagged`].
pub struct Tagged<T> {
    /// The pointer.
    pub ptr: *mut T,
    /// The tag. On 32-bit targets only its low 32 bits are stored and compared.
    pub tag: u64,
}

impl<T> Tagged<T> {
    /// Pairs `ptr` with `tag`.
    pub const fn new(ptr: *mut T, tag: u64) -> Self {
        Self { ptr, tag }
    }

    /// A null pointer with tag 0.
    pub const fn null() -> Self {
        Self::new(core::ptr::null_mut(), 0)
    }

    /// `ptr` with the tag after this one: the value to install in place of `self`.
    #[must_use]
    pub const fn successor(self, ptr: *mut T) -> Self {
        Self::new(ptr, self.tag.wrapping_add(1))
    }

    const fn into_pair(self) -> (*mut (), usize) {
        (self.ptr.cast(), self.tag as usize)
    }

    fn from_pair((ptr, tag): (*mut (), usize)) -> Self {
        Self::new(ptr.cast(), tag as u64)
    }
}

impl<T> Clone for Tagged<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Tagged<T> {}

impl<T> PartialEq for Tagged<T> {
    fn eq(&self, other: &Self) -> bool {
        self.into_pair() == other.into_pair()
    }
}

impl<T> Eq for Tagged<T> {}

impl<T> Default for Tagged<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T> fmt::Debug for Tagged<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tagged")
            .field("ptr", &self.ptr)
            .field("tag", &self.tag)
            .finish()
    }
}

/// A pointer and a 64-bit tag under one 128-bit compare-and-swap.
///
/// Advance the tag with each change, and a thread that slept while the pointer went from A to B
/// and back to A fails its exchange. A tag does not keep the pointee alive: to read through the
/// pointer, protect it with a [`Hazard`](super::Hazard) or never free it.
///
/// ```
/// use hazq::hazard::{AtomicTagged, Tagged};
/// use std::sync::atomic::Ordering::SeqCst;
///
/// let (mut a, mut b) = (1, 2);
/// let head = AtomicTagged::new(Tagged::new(&raw mut a, 0));
/// let stale = head.load(SeqCst);
///
/// head.store(head.load(SeqCst).successor(&raw mut b), SeqCst);
/// head.store(head.load(SeqCst).successor(&raw mut a), SeqCst);
///
/// let result = head.compare_exchange(stale, Tagged::null(), SeqCst, SeqCst);
/// assert_eq!(result, Err(Tagged::new(stale.ptr, 2)));
/// ```
pub struct AtomicTagged<T> {
    pair: AtomicPair,
    pointee: PhantomData<core::sync::atomic::AtomicPtr<T>>,
}

impl<T> AtomicTagged<T> {
    const_fn! {
        /// Creates an atomic that holds `value`.
        pub const fn new(value: Tagged<T>) -> Self {
            Self { pair: AtomicPair::new(value.into_pair()), pointee: PhantomData }
        }
    }

    /// Whether this processor has a double-width compare-and-swap. Without one, locks stand in.
    pub fn is_lock_free() -> bool {
        AtomicPair::is_lock_free()
    }

    /// Loads the pointer and the tag. Orderings are as for [`std::sync::atomic::AtomicPtr`].
    #[inline]
    #[track_caller]
    pub fn load(&self, order: Ordering) -> Tagged<T> {
        Tagged::from_pair(self.pair.load(order))
    }

    /// Loads the pointer alone, which is cheaper.
    #[inline(always)]
    #[cfg_attr(loom, track_caller)]
    pub(crate) fn load_pointer(&self, order: Ordering) -> *mut T {
        self.pair.load_pointer(order) as *mut T
    }

    /// Stores the pointer and the tag.
    #[inline]
    #[track_caller]
    pub fn store(&self, value: Tagged<T>, order: Ordering) {
        self.pair.store(value.into_pair(), order);
    }

    /// Stores `new` if both the pointer and the tag equal `current`. Returns the value found.
    #[inline]
    #[track_caller]
    pub fn compare_exchange(
        &self,
        current: Tagged<T>,
        new: Tagged<T>,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Tagged<T>, Tagged<T>> {
        self.pair
            .compare_exchange(current.into_pair(), new.into_pair(), success, failure)
            .map(Tagged::from_pair)
            .map_err(Tagged::from_pair)
    }
}

impl<T> Default for AtomicTagged<T> {
    fn default() -> Self {
        Self::new(Tagged::null())
    }
}

impl<T> From<Tagged<T>> for AtomicTagged<T> {
    fn from(value: Tagged<T>) -> Self {
        Self::new(value)
    }
}

impl<T> fmt::Debug for AtomicTagged<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.load(Ordering::Relaxed).fmt(f)
    }
}
