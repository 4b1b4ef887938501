//! The two descriptors that count: eventfd counts signals, timerfd counts expiries. Both are
//! non-blocking, and readable while their count is not zero.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use super::clock::timespec;
use super::own;
use crate::sys::check;

/// A descriptor that any thread can make readable.
#[derive(Debug)]
pub(crate) struct EventFd(OwnedFd);

impl EventFd {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointer, and returns a new descriptor or -1.
        unsafe { own(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK)) }.map(Self)
    }

    /// Adds one to the count. Each call is a new edge for epoll, whether or not the count is read.
    pub(crate) fn signal(&self) {
        // SAFETY: the call takes no pointer. It fails only when the count would reach 2^64 - 1.
        unsafe { libc::eventfd_write(self.0.as_raw_fd(), 1) };
    }

    /// Returns the number of signals since the last call.
    pub(crate) fn take(&self) -> u64 {
        take_count(&self.0)
    }
}

/// A timer on the monotonic clock. Arming or disarming it clears its count.
#[derive(Debug)]
pub(crate) struct TimerFd(OwnedFd);

impl TimerFd {
    pub(crate) fn new() -> io::Result<Self> {
        let flags = libc::TFD_CLOEXEC | libc::TFD_NONBLOCK;
        // SAFETY: the call takes no pointer, and returns a new descriptor or -1.
        unsafe { own(libc::timerfd_create(libc::CLOCK_MONOTONIC, flags)) }.map(Self)
    }

    /// Expires once, when [`super::monotonic_nanos`] reaches `deadline`, or now if it has.
    pub(crate) fn arm_at(&self, deadline: u64) {
        // Zero would disarm.
        self.set(libc::TFD_TIMER_ABSTIME, deadline.max(1), 0);
    }

    /// Expires after each `period`, starting from now.
    pub(crate) fn arm_every(&self, period: Duration) {
        let period = u64::try_from(period.as_nanos()).unwrap_or(u64::MAX).max(1);
        self.set(0, period, period);
    }

    pub(crate) fn disarm(&self) {
        self.set(0, 0, 0);
    }

    /// Returns the number of expiries since the last call.
    pub(crate) fn take(&self) -> u64 {
        take_count(&self.0)
    }

    fn set(&self, flags: libc::c_int, first: u64, interval: u64) {
        let setting = libc::itimerspec {
            it_value: timespec(first),
            it_interval: timespec(interval),
        };
        let no_old_setting = std::ptr::null_mut();
        // SAFETY: `setting` is valid for the read, and the old setting may be null.
        check(unsafe {
            libc::timerfd_settime(self.0.as_raw_fd(), flags, &setting, no_old_setting)
        })
        .expect("an open timerfd accepts any valid time");
    }
}

fn take_count(fd: &OwnedFd) -> u64 {
    let mut count = 0u64;
    // SAFETY: `count` is valid for the 8 bytes. If there is nothing to read it stays zero.
    unsafe { libc::read(fd.as_raw_fd(), (&raw mut count).cast(), size_of::<u64>()) };
    count
}

impl AsFd for EventFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsFd for TimerFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
