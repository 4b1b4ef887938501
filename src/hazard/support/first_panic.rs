//! Lets every destructor of a run have its turn, though some panic.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::{mem, thread};

/// The first panic among a run of deleters.
#[derive(Default)]
pub(crate) struct FirstPanic(Option<Box<dyn Any + Send>>);

impl FirstPanic {
    /// Runs `action`, and never unwinds.
    #[inline]
    pub(crate) fn catch(&mut self, action: impl FnOnce()) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(action)) {
            self.keep(payload);
        }
    }

    #[cold]
    fn keep(&mut self, payload: Box<dyn Any + Send>) {
        if self.0.is_none() {
            self.0 = Some(payload);
        } else if let Err(another) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            // Dropping this one could panic in its turn.
            mem::forget(another);
        }
    }

    /// Passes the panic on, unless the thread is already unwinding and would abort.
    #[inline]
    pub(crate) fn resume(self) {
        if let Some(payload) = self.0.filter(|_| !thread::panicking()) {
            panic::resume_unwind(payload);
        }
    }
}
