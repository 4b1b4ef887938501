//! A counter that threads can sleep on until it changes.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::clock::monotonic_nanos;

#[derive(Debug, Default)]
pub(crate) struct Futex(AtomicU32);

/// The `timespec` of `SYS_futex`, whose fields are `long` whatever the C library's `time_t` is.
#[repr(C)]
struct Timeout {
    seconds: libc::c_long,
    nanos: libc::c_long,
}

impl Futex {
    pub(crate) fn value(&self) -> u32 {
        // Partner: `increment_and_wake_all`.
        // Loom cannot see this: the kernel reads the counter, so the models use a stand-in.
        self.0.load(Acquire)
    }

    /// Sleeps while the counter is `expected`, at most until `deadline` on the monotonic clock. It
    /// may return for no reason. Returns false, without sleeping, if the deadline has passed.
    pub(crate) fn wait_until(&self, expected: u32, deadline: u64) -> bool {
        let left = std::time::Duration::from_nanos(deadline.saturating_sub(monotonic_nanos()));
        if left.is_zero() {
            return false;
        }
        let timeout = Timeout {
            seconds: left.as_secs().min(i32::MAX as u64) as _,
            nanos: left.subsec_nanos() as _,
        };
        self.call(libc::FUTEX_WAIT, expected, &timeout);
        true
    }

    pub(crate) fn increment_and_wake_all(&self) {
        // Loom cannot see this: as in `value`.
        self.0.fetch_add(1, Release);
        self.call(libc::FUTEX_WAKE, i32::MAX as u32, ptr::null());
    }

    /// Every failure means "look again", which is what callers do.
    fn call(&self, operation: libc::c_int, value: u32, timeout: *const Timeout) {
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the kernel only reads the counter and the timeout, and checks both addresses.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, timeout) };
    }
}
