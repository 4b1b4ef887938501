//! The standard traits, and the owning iterator.

use core::panic::{RefUnwindSafe, UnwindSafe};

use super::Queue;
use crate::std_traits::{drop_all, into_iter, opaque_debug};
use crate::sync::unmodelled;

// SAFETY: the queue owns its items, and its nodes belong to no thread.
unsafe impl<T: Send> Send for Queue<T> {}
// SAFETY: a shared queue moves items between threads, and never lends one out.
unsafe impl<T: Send> Sync for Queue<T> {}

// No user code runs while an operation is half done.
impl<T> UnwindSafe for Queue<T> {}
impl<T> RefUnwindSafe for Queue<T> {}

impl<T> Drop for Queue<T> {
    fn drop(&mut self) {
        // Asked first, since a pop takes stack for an item even if it finds none.
        if const { core::mem::needs_drop::<T>() } && !unmodelled(|| self.is_empty()) {
            drop_all(&mut || self.pop_mut().is_some());
        }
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
