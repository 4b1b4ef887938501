//! A box in the system's allocator.
//!
//! A global allocator may itself load an `Atomic`. What a thread's first load allocates must not
//! lead back into that allocator, which would load again, or wait for a lock that it holds.

use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;

/// Owns a value that is not zero-sized.
pub(crate) struct SystemBox<T: ?Sized>(NonNull<T>);

fn allocate<T>(count: usize) -> NonNull<T> {
    let layout = Layout::array::<T>(count).expect("a table outgrew the address space");
    assert_ne!(layout.size(), 0);
    // SAFETY: the layout is not empty.
    let memory = NonNull::new(unsafe { System.alloc(layout) });
    memory.unwrap_or_else(|| handle_alloc_error(layout)).cast()
}

impl<T> SystemBox<T> {
    /// `make` is told where the value will be.
    pub(crate) fn new_at(make: impl FnOnce(NonNull<T>) -> T) -> Self {
        let memory = allocate(1);
        // SAFETY: the memory is new, and fits a `T`.
        unsafe { memory.write(make(memory)) };
        Self(memory)
    }
}

impl<T: ?Sized> SystemBox<T> {
    pub(crate) fn into_raw(self) -> *mut T {
        ManuallyDrop::new(self).0.as_ptr()
    }

    /// # Safety
    ///
    /// `raw` came from `into_raw`, and is not used again.
    pub(crate) unsafe fn from_raw(raw: *mut T) -> Self {
        // SAFETY: `into_raw` never returns null.
        Self(unsafe { NonNull::new_unchecked(raw) })
    }
}

impl<T: ?Sized> Deref for SystemBox<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the box owns the value.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> Drop for SystemBox<T> {
    fn drop(&mut self) {
        let layout = Layout::for_value::<T>(self);
        // SAFETY: the box owns the value, and `allocate` made its memory with this layout.
        unsafe {
            self.0.drop_in_place();
            System.dealloc(self.0.as_ptr().cast(), layout);
        }
    }
}
