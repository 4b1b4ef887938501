//! Sleeping on the address of a word, within this process.

use std::ffi::{c_int, c_long, c_void};
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// The call that 32-bit architectures gained for 64-bit times. riscv32 has no other.
const FUTEX_TIME64: c_long = 422;

#[cfg(target_arch = "riscv32")]
const FUTEX: c_long = FUTEX_TIME64;
#[cfg(not(target_arch = "riscv32"))]
const FUTEX: c_long = libc::SYS_futex as _;

/// Whether the call's `timespec` is two 64-bit fields. Otherwise it is two `long`s, whatever the C
/// library's `time_t` is. x32 has a 32-bit `long`, but makes the call of x86_64.
const TIME64: bool = FUTEX == FUTEX_TIME64 || cfg!(target_arch = "x86_64");

/// Sleeps while `word` holds `expected`, for at most `timeout`. May return early.
pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let wait = |timespec| call(word, libc::FUTEX_WAIT, expected, timespec);
    let Some(timeout) = timeout else {
        return wait(ptr::null());
    };
    let seconds = i32::try_from(timeout.as_secs()).unwrap_or(i32::MAX);
    let fields = [seconds, timeout.subsec_nanos() as i32];
    match TIME64 {
        true => wait(fields.map(i64::from).as_ptr().cast()),
        false => wait(fields.map(c_long::from).as_ptr().cast()),
    }
}

/// Wakes up to `count` threads that sleep on `word`.
pub(crate) fn wake(word: &AtomicU32, count: i32) {
    call(word, libc::FUTEX_WAKE, count as u32, ptr::null());
}

/// The only possible errors are a changed word, a signal and the timeout, which all mean "return".
fn call(word: &AtomicU32, operation: c_int, value: u32, timespec: *const c_void) {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel checks both pointers, and writes through neither.
    unsafe { libc::syscall(FUTEX as _, word.as_ptr(), operation, value, timespec) };
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use std::time::Instant;

    /// With the wrong layout the kernel refuses the timeout, or takes its nanoseconds for seconds.
    #[test]
    fn a_wait_lasts_for_its_timeout() {
        let (start, timeout) = (Instant::now(), Duration::from_millis(20));
        wait(&AtomicU32::new(0), 0, Some(timeout));
        assert!((timeout..timeout * 1000).contains(&start.elapsed()));
    }
}
