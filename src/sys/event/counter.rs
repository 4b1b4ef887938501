//! The two descriptors that count: eventfd counts signals, timerfd counts expiries. Both are
//! non-blocking, and readable while their count is not zero.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{EventfdFlags, eventfd};
use rustix::time::{
    ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, clock_gettime,
    timerfd_create, timerfd_settime,
};

use super::timespec;

/// A descriptor that any thread can make readable.
#[derive(Debug)]
pub(crate) struct EventFd(OwnedFd);

impl EventFd {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(eventfd(
            0,
            EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK,
        )?))
    }

    /// Adds one to the count. Each call is a new edge for epoll, whether or not the count is read.
    pub(crate) fn signal(&self) {
        // It fails only when the count would reach 2^64 - 1.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    /// Sets the count back to zero.
    pub(crate) fn take(&self) {
        // It fails only when there is nothing to read.
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

/// A timer on the monotonic clock. Arming or disarming it clears its count.
#[derive(Debug)]
pub(crate) struct TimerFd(OwnedFd);

impl TimerFd {
    pub(crate) fn new() -> io::Result<Self> {
        if cfg!(miri) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        Ok(Self(timerfd_create(TimerfdClockId::Monotonic, flags)?))
    }

    /// The time on its clock, in nanoseconds.
    pub(crate) fn now() -> i64 {
        let now = clock_gettime(ClockId::Monotonic);
        (now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64) as i64
    }

    /// Expires once, when its clock reaches `deadline`, or now if it has. Zero would disarm.
    pub(crate) fn arm_at(&self, deadline: u64) {
        self.set(deadline.max(1));
    }

    pub(crate) fn disarm(&self) {
        self.set(0);
    }

    fn set(&self, time: u64) {
        let once = Itimerspec {
            it_value: timespec(time),
            it_interval: timespec(0),
        };
        let set = timerfd_settime(&self.0, TimerfdTimerFlags::ABSTIME, &once);
        set.expect("an open timerfd accepts any valid time");
    }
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
