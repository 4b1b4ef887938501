//! The seam between the scheduler's logic and the kernel: clock, arm, wait and wake.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use crate::sys::event::{Epoll, EventFd, Interest, TimerFd, monotonic_nanos};
use crate::timer::clock::NEVER;

pub(crate) trait Wake: Send + Sync {
    /// Ends one `wait`, now or when the next begins.
    fn wake(&self);
}

pub(crate) trait Driver: Wake {
    fn now(&self) -> u64;
    /// Ends one `wait` at `time`, in place of any time that was set before.
    fn arm(&self, time: u64);
    fn wait(&self);
}

/// A timerfd and an eventfd under one epoll.
#[derive(Debug)]
pub(crate) struct EpollDriver {
    epoll: Epoll,
    timer: TimerFd,
    bell: EventFd,
}

impl EpollDriver {
    /// For threads that share the waiting: each event wakes one of them, once.
    pub(crate) fn edge_triggered() -> io::Result<Self> {
        Self::new(Interest::IN | Interest::ET)
    }

    /// For someone else's event loop: readable until `clear_wakes` and `arm`.
    pub(crate) fn level_triggered() -> io::Result<Self> {
        Self::new(Interest::IN)
    }

    fn new(interest: Interest) -> io::Result<Self> {
        let (epoll, timer, bell) = (Epoll::new()?, TimerFd::new()?, EventFd::new()?);
        epoll.add(&timer, 0, interest)?;
        epoll.add(&bell, 0, interest)?;
        Ok(Self { epoll, timer, bell })
    }

    pub(crate) fn clear_wakes(&self) {
        self.bell.take();
    }
}

impl Wake for EpollDriver {
    fn wake(&self) {
        self.bell.signal();
    }
}

impl Driver for EpollDriver {
    #[inline]
    fn now(&self) -> u64 {
        monotonic_nanos()
    }

    fn arm(&self, time: u64) {
        match time {
            NEVER => self.timer.disarm(),
            _ => self.timer.arm_at(time),
        }
    }

    fn wait(&self) {
        let waited = self.epoll.wait_for_any();
        waited.expect("an open epoll can be waited on");
    }
}

impl AsFd for EpollDriver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
