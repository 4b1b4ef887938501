//! The standard traits, and the owning iterator.

use std::panic::{RefUnwindSafe, UnwindSafe};

use super::Queue;
use crate::std_traits::{growable, into_iter, opaque_debug};

// SAFETY: the queue owns its items, and its nodes belong to no thread.
unsafe impl<T: Send> Send for Queue<T> {}
// SAFETY: a shared queue moves items between threads, and never lends one out.
unsafe impl<T: Send> Sync for Queue<T> {}

// No user code runs while an operation is half done.
impl<T> UnwindSafe for Queue<T> {}
impl<T> RefUnwindSafe for Queue<T> {}

impl<T> Drop for Queue<T> {
    fn drop(&mut self) {
        struct FinishAfterPanic<'a, T>(&'a mut Queue<T>);

        impl<T> Drop for FinishAfterPanic<'_, T> {
            fn drop(&mut self) {
                self.0.dismantle();
            }
        }

        FinishAfterPanic(self).0.dismantle();
    }
}

growable!(Queue);
into_iter!(Queue);
opaque_debug!(Queue);
