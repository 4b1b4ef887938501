//! The two descriptors that count: eventfd counts signals, timerfd counts expiries. Both are
//! non-blocking, and readable while their count is not zero.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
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
        if cfg!(miri) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        Ok(Self(timerfd_create(TimerfdClockId::Monotonic, flags)?))
    }

    /// Expires once, when the monotonic clock reaches `deadline`, or now if it has.
    pub(crate) fn arm_at(&self, deadline: u64) {
        // Zero would disarm.
        self.set(TimerfdTimerFlags::ABSTIME, deadline.max(1), 0);
    }

    /// Expires after each `period`, starting from now.
    pub(crate) fn arm_every(&self, period: Duration) {
        let period = u64::try_from(period.as_nanos()).unwrap_or(u64::MAX).max(1);
        self.set(TimerfdTimerFlags::empty(), period, period);
    }

    pub(crate) fn disarm(&self) {
        self.set(TimerfdTimerFlags::empty(), 0, 0);
    }

    /// Returns the number of expiries since the last call.
    pub(crate) fn take(&self) -> u64 {
        take_count(&self.0)
    }

    fn set(&self, flags: TimerfdTimerFlags, first: u64, interval: u64) {
        let setting = Itimerspec {
            it_value: timespec(first),
            it_interval: timespec(interval),
        };
        timerfd_settime(&self.0, flags, &setting).expect("an open timerfd accepts any valid time");
    }
}

fn take_count(fd: &OwnedFd) -> u64 {
    let mut count = [0; 8];
    // It fails only when there is nothing to read.
    rustix::io::read(fd, &mut count).map_or(0, |_| u64::from_ne_bytes(count))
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
