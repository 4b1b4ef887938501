//! Putting a thread to sleep through std: off Linux, and under loom.

use std::time::Duration;

use crate::sync::{AtomicU32, thread};

/// A thread that can be woken.
pub(crate) struct Parked(thread::Thread);

impl Parked {
    pub(crate) fn current() -> Self {
        Self(thread::current())
    }

    /// Ends the thread's sleep, or its next one.
    pub(crate) fn unpark(&self, _word: &AtomicU32) {
        self.0.unpark();
    }
}

/// Sleeps until unparked, for at most `timeout`. May return early.
pub(crate) fn park(_word: &AtomicU32, _expected: u32, timeout: Option<Duration>) {
    match timeout {
        None => thread::park(),
        Some(timeout) => std::thread::park_timeout(timeout),
    }
}
