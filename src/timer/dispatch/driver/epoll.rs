//! The driver for Linux.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use super::Driver;
use crate::sys::event::{Epoll, EventFd, Interest, TimerFd};
use crate::timer::clock::{NEVER, real_now};

pub(crate) struct EpollDriver {
    epoll: Epoll,
    timer: TimerFd,
    bell: EventFd,
    /// From our time to the timer's, which runs at the same rate.
    offset: i64,
}

impl EpollDriver {
    pub(crate) fn new() -> io::Result<Self> {
        let (epoll, timer, bell) = (Epoll::new()?, TimerFd::new()?, EventFd::new()?);
        // Each event wakes one thread, once. Where none waits, as in `Timers`, the epoll stays
        // readable for as long as the event holds.
        let interest = Interest::IN | Interest::ET;
        epoll.add(&timer, 0, interest)?;
        epoll.add(&bell, 0, interest)?;
        // Ours is read first, so each try errs on the late side. The least leaves out preemption.
        let tries = (0..8).map(|_| -(real_now() as i64) + TimerFd::now());
        let offset = tries.fold(i64::MAX, i64::min);
        Ok(Self {
            epoll,
            timer,
            bell,
            offset,
        })
    }
}

impl Driver for EpollDriver {
    fn wake(&self) {
        self.bell.signal();
    }

    fn arm(&self, time: u64) {
        match time {
            NEVER => self.timer.disarm(),
            _ => self.timer.arm_at(time.saturating_add_signed(self.offset)),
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
