//! Putting a thread to sleep on Linux. It stands in for `park.rs`, and has the same interface.
//!
//! With `Thread::unpark` only the first caller makes the system call, so one that stalls just
//! before it keeps everybody from waking that thread. Here every caller makes it.

use std::time::Duration;

use super::futex;
use crate::sync::AtomicU32;

/// A thread that can be woken. The kernel finds it by the address that it sleeps on.
pub(crate) struct Parked;

impl Parked {
    pub(crate) fn current() -> Self {
        Self
    }

    /// Wakes the thread if it sleeps on `word`, which the caller has changed.
    pub(crate) fn unpark(&self, word: &AtomicU32) {
        futex::wake(word, 1);
    }
}

/// Sleeps while `word` holds `expected`, for at most `timeout`. May return early.
pub(crate) fn park(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    futex::wait(word, expected, timeout);
}
