//! A message whose type has been erased, so that the rendezvous is compiled only once.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// A `Box<T>`.
pub(super) struct Boxed {
    pointer: NonNull<()>,
    drop: unsafe fn(NonNull<()>),
}

impl Drop for Boxed {
    fn drop(&mut self) {
        // SAFETY: `take` made the two together, and `put` would have forgotten them.
        unsafe { (self.drop)(self.pointer) }
    }
}

/// The `Option<T>` in which a caller has its message, or is to get one.
pub(super) trait Message {
    fn take(&mut self) -> Boxed;

    /// # Safety
    ///
    /// It was taken from an `Option` of the same type.
    unsafe fn put(&mut self, boxed: Boxed);
}

impl<T> Message for Option<T> {
    fn take(&mut self) -> Boxed {
        let message = Box::new(self.take().expect("this send has already completed"));
        Boxed {
            pointer: NonNull::from(Box::leak(message)).cast(),
            // SAFETY: it is called once, with this pointer.
            drop: |pointer| drop(unsafe { Box::<T>::from_raw(pointer.cast().as_ptr()) }),
        }
    }

    unsafe fn put(&mut self, boxed: Boxed) {
        let pointer = ManuallyDrop::new(boxed).pointer;
        // SAFETY: the caller says that it is a `Box<T>`, and this consumes it.
        *self = Some(*unsafe { Box::from_raw(pointer.cast().as_ptr()) });
    }
}
