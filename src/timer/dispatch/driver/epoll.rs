//! The driver for Linux.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use portable_atomic::AtomicU64;

use super::{Driver, Wake};
use crate::sys::event::{Epoll, EventFd, Interest, TimerFd};
use crate::timer::clock::NEVER;

/// Two timerfds and an eventfd under one epoll.
///
/// Setting a CPU's earliest timer reprograms the hardware, which takes microseconds in a virtual
/// machine. With the next wake-up set ahead on the other timerfd, the kernel does that once for
/// each wake-up instead of twice.
pub(crate) struct EpollDriver {
    epoll: Epoll,
    timers: [Timer; 2],
    bell: EventFd,
}

/// A timerfd that knows its time. Threads take turns to set it.
pub(super) struct Timer {
    pub(super) fd: TimerFd,
    time: AtomicU64,
}

impl Timer {
    pub(super) fn new() -> io::Result<Self> {
        let (fd, time) = (TimerFd::new()?, AtomicU64::new(NEVER));
        Ok(Self { fd, time })
    }

    pub(super) fn time(&self) -> u64 {
        self.time.load(Relaxed)
    }

    pub(super) fn set(&self, time: u64) {
        self.time.store(time, Relaxed);
        match time {
            NEVER => self.fd.disarm(),
            _ => self.fd.arm_at(time),
        }
    }
}

impl EpollDriver {
    pub(crate) fn new() -> io::Result<Self> {
        let (epoll, bell) = (Epoll::new()?, EventFd::new()?);
        let timers = [Timer::new()?, Timer::new()?];
        // Edge-triggered, so that each event wakes one thread, once.
        let interest = Interest::IN | Interest::ET;
        epoll.add(&bell, 0, interest)?;
        (timers.iter()).try_for_each(|timer| epoll.add(&timer.fd, 0, interest))?;
        Ok(Self {
            epoll,
            timers,
            bell,
        })
    }
}

impl Wake for EpollDriver {
    fn wake(&self) {
        self.bell.signal();
    }
}

impl Driver for EpollDriver {
    fn arm(&self, time: u64, then: u64) {
        let now = self.now();
        // A timer that has gone off is as good as disarmed.
        let pending = |timer: &Timer| {
            Some(timer.time())
                .filter(|&time| time > now)
                .unwrap_or(NEVER)
        };
        let [first, second] = &self.timers;
        let timers = match time != NEVER && pending(second) == time {
            true => [second, first],
            false => [first, second],
        };
        for (timer, time) in timers.into_iter().zip([time, then]) {
            if pending(timer) != time {
                timer.set(time);
            }
        }
    }

    fn wait(&self) {
        let waited = self.epoll.wait_for_any();
        waited.expect("an open epoll can be waited on");
    }
}
