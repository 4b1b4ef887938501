//! The standard traits, and the owning iterator.

use core::panic::{RefUnwindSafe, UnwindSafe};

use super::Queue;
use crate::std_traits::{into_iter, opaque_debug};

// SAFETY: the queue owns its items, and its nodes belong to no thread.
unsafe impl<T: Send> Send for Queue<T> {}
// SAFETY: a shared queue moves items between threads, and never lends one out.
unsafe impl<T: Send> Sync for Queue<T> {}

// No user code runs while an operation is half done.
impl<T> UnwindSafe for Queue<T> {}
impl<T> RefUnwindSafe for Queue<T> {}

impl<T> Drop for Queue<T> {
    fn drop(&mut self) {
        /// # Safety
        /// `cell` holds a `T` that nothing else uses.
        unsafe fn drop_item<T>(cell: *const u8) {
            // SAFETY: the caller's promise.
            drop(unsafe { cell.cast::<T>().read_unaligned() });
        }
        let drop_item = if const { core::mem::needs_drop::<T>() } {
            Some(drop_item::<T> as _)
        } else {
            None
        };
        // SAFETY: the items are `T`s.
        unsafe { self.list.dismantle(drop_item) };
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<T> for Queue<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        self.push_batch(values);
    }
}

impl<T> FromIterator<T> for Queue<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let queue = Self::new();
        queue.push_batch(values);
        queue
    }
}

into_iter!(Queue);
opaque_debug!(Queue);
