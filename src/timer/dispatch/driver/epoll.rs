//! The driver for Linux.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use super::{Driver, Wake};
use crate::sys::event::{Epoll, EventFd, Interest, TimerFd};
use crate::timer::clock::NEVER;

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
