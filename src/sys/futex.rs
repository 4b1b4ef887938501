//! Sleeping on the address of a word, within this process.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// The `timespec` of `SYS_futex`, whose fields are `long` whatever the C library's `time_t` is.
#[repr(C)]
struct Timeout {
    seconds: libc::c_long,
    nanos: libc::c_long,
}

/// Sleeps while `word` holds `expected`, for at most `timeout`. May return early.
pub(super) fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|timeout| Timeout {
        seconds: timeout.as_secs().min(i32::MAX as u64) as _,
        nanos: timeout.subsec_nanos() as _,
    });
    call(word, libc::FUTEX_WAIT, expected, timeout.as_ref());
}

/// Wakes up to `count` threads that sleep on `word`.
pub(super) fn wake(word: &AtomicU32, count: i32) {
    call(word, libc::FUTEX_WAKE, count.cast_unsigned(), None);
}

/// The only possible errors are a changed word, a signal and the timeout, which all mean "return".
fn call(word: &AtomicU32, operation: libc::c_int, value: u32, timeout: Option<&Timeout>) {
    let timeout = timeout.map_or(ptr::null(), ptr::from_ref);
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: both pointers are valid for the call, and the kernel writes through neither.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout) };
}
