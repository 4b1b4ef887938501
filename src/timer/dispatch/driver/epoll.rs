//! The driver for Linux.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use super::Driver;
use crate::sys::event::{Epoll, EventFd, Interest, TimerFd};
use crate::timer::clock::NEVER;

pub(crate) struct EpollDriver {
    epoll: Epoll,
    timer: TimerFd,
    bell: EventFd,
}

impl EpollDriver {
    pub(crate) fn new() -> io::Result<Self> {
        let (epoll, timer, bell) = (Epoll::new()?, TimerFd::new()?, EventFd::new()?);
        // Each event wakes one thread, once. Where none waits, as in `Timers`, the epoll stays
        // readable for as long as the event holds.
        let interest = Interest::IN | Interest::ET;
        epoll.add(&timer, 0, interest)?;
        epoll.add(&bell, 0, interest)?;
        Ok(Self { epoll, timer, bell })
    }
}

impl Driver for EpollDriver {
    fn wake(&self) {
        self.bell.signal();
    }

    fn arm(&self, time: u64) {
        match time {
            NEVER => self.timer.disarm(),
            _ => self.timer.arm_after(time.saturating_sub(self.now())),
        }
    }

    fn wait(&self) {
        let waited = self.epoll.wait::<2>(None).map(drop);
        waited.expect("an open epoll can be waited on");
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.epoll.as_fd())
    }

    fn clear_wakes(&self) {
        self.bell.take();
    }
}
