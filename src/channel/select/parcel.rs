//! A value whose type is known only to those who put it in and take it out.

use std::mem::MaybeUninit;

/// A value that is larger, or more strictly aligned, is boxed.
type Storage = [u128; 4];

/// It never drops its content.
pub(super) struct Parcel(MaybeUninit<Storage>);

const fn fits<V>() -> bool {
    size_of::<V>() <= size_of::<Storage>() && align_of::<V>() <= align_of::<Storage>()
}

impl Parcel {
    #[inline]
    pub(super) fn empty() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[inline]
    pub(super) fn put<V>(&mut self, value: V) {
        let storage = self.0.as_mut_ptr();
        // SAFETY: the storage is large enough and aligned for what is written to it.
        unsafe {
            match fits::<V>() {
                true => storage.cast::<V>().write(value),
                false => storage.cast::<Box<V>>().write(Box::new(value)),
            }
        }
    }

    /// # Safety
    ///
    /// A `V` was put in, and has not been taken since.
    #[inline]
    pub(super) unsafe fn take<V>(&mut self) -> V {
        let storage = self.0.as_ptr();
        // SAFETY: this reads what `put` wrote, and the caller does so once.
        unsafe {
            match fits::<V>() {
                true => storage.cast::<V>().read(),
                false => *storage.cast::<Box<V>>().read(),
            }
        }
    }
}
