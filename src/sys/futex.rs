//! Putting a thread to sleep on Linux. It stands in for `park.rs`, and has the same interface.
//!
//! With `Thread::unpark` only the first caller makes the system call, so one that stalls just
//! before it keeps everybody from waking that thread. Here every caller makes it.

use std::ptr;
use std::time::Duration;

use crate::sync::AtomicU32;

/// A thread that can be woken. The kernel finds it by the address that it sleeps on.
pub(crate) struct Parked;

impl Parked {
    pub(crate) fn current() -> Self {
        Self
    }

    /// Wakes the thread if it sleeps on `word`, which the caller has changed.
    pub(crate) fn unpark(&self, word: &AtomicU32) {
        futex(word, libc::FUTEX_WAKE, 1, None);
    }
}

/// Sleeps while `word` holds `expected`, for at most `timeout`. May return early.
pub(crate) fn park(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    futex(word, libc::FUTEX_WAIT, expected, timeout);
}

/// The only possible errors are a changed word, a signal and the timeout, which all mean "return".
fn futex(word: &AtomicU32, operation: libc::c_int, value: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|timeout| {
        // SAFETY: it holds only integers, with private padding on some targets.
        let mut time: libc::timespec = unsafe { std::mem::zeroed() };
        time.tv_sec = timeout.as_secs().min(i32::MAX as u64) as _;
        time.tv_nsec = timeout.subsec_nanos() as _;
        time
    });
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: both pointers are valid for the call, and the kernel writes through neither.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout) };
}
