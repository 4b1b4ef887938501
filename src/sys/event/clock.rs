//! `CLOCK_MONOTONIC`, the clock of `Instant`, as plain nanoseconds.

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The time on the monotonic clock.
#[inline]
pub(crate) fn monotonic_nanos() -> u64 {
    let mut now = timespec(0);
    // SAFETY: `now` is valid for the write. With that and this clock the call cannot fail.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * NANOS_PER_SECOND + now.tv_nsec as u64
}

/// Sleeps until the monotonic clock reaches `deadline`, without the 50 µs of timer slack that an
/// ordinary thread has. The thread's own slack is put back afterwards.
pub(crate) fn sleep_until(deadline: u64) {
    // SAFETY: this option takes no pointer.
    let slack = unsafe { libc::prctl(libc::PR_GET_TIMERSLACK) };
    // A real-time thread has none to remove.
    let set_slack = |nanos: libc::c_int| {
        if slack > 1 {
            // SAFETY: this option takes no pointer.
            unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, nanos as libc::c_ulong) };
        }
    };
    set_slack(1);
    let (clock, until) = (libc::CLOCK_MONOTONIC, timespec(deadline));
    let no_remainder = std::ptr::null_mut();
    // SAFETY: `until` is valid for the read, and an absolute sleep writes no remainder.
    while unsafe { libc::clock_nanosleep(clock, libc::TIMER_ABSTIME, &until, no_remainder) }
        == libc::EINTR
    {}
    set_slack(slack);
}

#[inline]
pub(super) fn timespec(nanos: u64) -> libc::timespec {
    // SAFETY: it holds only integers, with private padding on some targets.
    let mut time: libc::timespec = unsafe { std::mem::zeroed() };
    // 68 years of uptime, which also fits a 32-bit `time_t`.
    time.tv_sec = (nanos / NANOS_PER_SECOND).min(i32::MAX as u64) as _;
    time.tv_nsec = (nanos % NANOS_PER_SECOND) as _;
    time
}
