//! An object that waits to be freed.

use super::block::{Class, Spares};
use crate::parcel::Parcel;

/// Room for a deleter that captures one pointer, such as a handle to its pool.
type Captures = Parcel<*mut ()>;

pub(crate) struct Retired {
    object: *mut (),
    disposal: Disposal,
}

enum Disposal {
    /// A cell's block with nothing in it to drop.
    Recycle(Class),
    Call(unsafe fn(*mut (), Captures), Captures),
}

// SAFETY: the deleter is `Send`, and whoever retires an object lets any thread delete it.
unsafe impl Send for Retired {}

impl Retired {
    #[inline]
    pub(crate) fn new<T, D: FnOnce(*mut T) + Send + 'static>(object: *mut T, deleter: D) -> Self {
        unsafe fn call<T, D: FnOnce(*mut T)>(object: *mut (), mut captures: Captures) {
            // SAFETY: `captures` holds a `D`, and `delete` consumes it.
            unsafe { captures.take::<D>()(object.cast()) }
        }
        let mut captures = Captures::empty();
        captures.put(deleter);
        Self {
            object: object.cast(),
            disposal: Disposal::Call(call::<T, D>, captures),
        }
    }

    /// # Safety
    ///
    /// `block` is the caller's to free once it is unprotected, and `T` has no destructor.
    #[inline]
    pub(crate) unsafe fn plain_block<T>(block: *mut T) -> Self {
        match Class::of::<T>() {
            Some(class) => Self {
                object: block.cast(),
                disposal: Disposal::Recycle(class),
            },
            // SAFETY: the caller's promise.
            None => Self::new(block, |block| unsafe { super::block::free(block) }),
        }
    }

    pub(crate) fn address(&self) -> usize {
        self.object.addr()
    }

    /// Takes the blocks out of `unprotected`, and gives them to `spares`.
    pub(crate) fn recycle_blocks(unprotected: &mut Vec<Self>, spares: &Spares) {
        unprotected.retain(|retired| {
            let Disposal::Recycle(class) = retired.disposal else {
                return true;
            };
            // SAFETY: `plain_block` was given a block of this class, and nothing uses it now.
            unsafe { spares.recycle(class, retired.object) };
            false
        });
    }

    /// Frees an object that nothing protects.
    #[inline]
    pub(crate) fn delete(self) {
        match self.disposal {
            // SAFETY: as in `recycle_blocks`.
            Disposal::Recycle(class) => unsafe { class.free(self.object) },
            // SAFETY: `inline` made `call` for these captures.
            Disposal::Call(call, captures) => unsafe { call(self.object, captures) },
        }
    }
}
