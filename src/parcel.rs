//! A value whose type is known only to those who put it in and take it out.

use std::mem::MaybeUninit;

/// It never drops its content. A value that is larger than an `S`, or more strictly aligned, is boxed.
pub(crate) struct Parcel<S>(MaybeUninit<S>);

const fn fits<V, S>() -> bool {
    size_of::<V>() <= size_of::<S>() && align_of::<V>() <= align_of::<S>()
}

impl<S> Parcel<S> {
    #[inline]
    pub(crate) fn empty() -> Self {
        const { assert!(fits::<Box<S>, S>()) };
        Self(MaybeUninit::uninit())
    }

    #[inline]
    pub(crate) fn put<V>(&mut self, value: V) {
        let storage = self.0.as_mut_ptr();
        // SAFETY: the storage is large enough and aligned for what is written to it.
        unsafe {
            match fits::<V, S>() {
                true => storage.cast::<V>().write(value),
                false => storage.cast::<Box<V>>().write(Box::new(value)),
            }
        }
    }

    /// # Safety
    ///
    /// A `V` was put in, and has not been taken since.
    #[inline]
    pub(crate) unsafe fn take<V>(&mut self) -> V {
        let storage = self.0.as_ptr();
        // SAFETY: this reads what `put` wrote, and the caller does so once.
        unsafe {
            match fits::<V, S>() {
                true => storage.cast::<V>().read(),
                false => *storage.cast::<Box<V>>().read(),
            }
        }
    }
}
