//! `CLOCK_MONOTONIC`, the clock of `Instant`, as plain nanoseconds.

use std::time::Duration;

use rustix::time::Timespec;

use super::event::timespec;
use super::sched::{set_timer_slack, timer_slack};

/// The time on the monotonic clock. Through libc like `Instant`, since on kernels before 6.4 rustix
/// finds the vDSO only through `/proc`, and makes a system call without it.
#[inline]
pub(crate) fn monotonic_nanos() -> u64 {
    // SAFETY: it holds only integers, with private padding on some targets.
    let mut now: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: `now` is valid for the write. With that and this clock the call cannot fail.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Sleeps until the monotonic clock reaches `deadline`, without the 50 µs of timer slack that an
/// ordinary thread has. The thread's own slack is put back afterwards.
pub(crate) fn sleep_until(deadline: u64) {
    const LEAST: Duration = Duration::from_nanos(1);
    // A real-time thread has none to remove.
    let own = timer_slack().ok().filter(|&slack| slack > LEAST);
    let lowered = own.filter(|_| set_timer_slack(LEAST).is_ok());
    let Timespec { tv_sec, tv_nsec } = timespec(deadline);
    // SAFETY: it holds only integers, with private padding on some targets.
    let mut until: libc::timespec = unsafe { std::mem::zeroed() };
    (until.tv_sec, until.tv_nsec) = (tv_sec as _, tv_nsec as _);
    let (clock, no_remainder) = (libc::CLOCK_MONOTONIC, std::ptr::null_mut());
    // SAFETY: `until` is valid for the read, and an absolute sleep writes no remainder.
    while unsafe { libc::clock_nanosleep(clock, libc::TIMER_ABSTIME, &until, no_remainder) }
        == libc::EINTR
    {}
    if let Some(own) = lowered {
        set_timer_slack(own).expect("the thread had this slack before");
    }
}
