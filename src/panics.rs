//! Finishing a job although wakers or destructors panic on the way.

use std::any::Any;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// The first panic of a job, if it has had any.
#[derive(Default)]
#[must_use]
pub(crate) struct Panics(Option<Payload>);

/// What a panic carries. Its destructor may panic too, but dropping this never unwinds.
struct Payload(Box<dyn Any + Send>);

impl Payload {
    fn take(&mut self) -> Box<dyn Any + Send> {
        mem::replace(&mut self.0, Box::new(()))
    }
}

impl Drop for Payload {
    #[cold]
    fn drop(&mut self) {
        // The second panic's payload is leaked, since it could do the same without end.
        mem::forget(catch_unwind(AssertUnwindSafe(|| drop(self.take()))));
    }
}

impl Panics {
    /// Returns whether `step` ran to its end.
    #[inline]
    pub(crate) fn catch(&mut self, step: impl FnOnce()) -> bool {
        let outcome = catch_unwind(AssertUnwindSafe(step));
        outcome.map_err(|payload| self.keep(payload)).is_ok()
    }

    #[cold]
    fn keep(&mut self, payload: Box<dyn Any + Send>) {
        self.0.get_or_insert(Payload(payload));
    }

    #[inline]
    pub(crate) fn and(self, later: Self) -> Self {
        Self(self.0.or(later.0))
    }

    /// Passes the panic to the caller, unless that is unwinding already and so would abort.
    #[inline]
    pub(crate) fn resume(self) {
        if let Some(mut payload) = self.0.filter(|_| !std::thread::panicking()) {
            resume_unwind(payload.take());
        }
    }

    /// For a caller that holds a message, which unwinding would lose. The panic hook has already
    /// reported the panic.
    #[inline]
    pub(crate) fn ignore(self) {}
}
