//! The descriptor of `Timers`, on which somebody else waits.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Weak};

use super::Wake;
use super::epoll::Timer;
use crate::sys::event::{Epoll, EventFd, Interest};
use crate::timer::clock::Clock;

/// A level-triggered epoll over a timerfd and an eventfd.
pub(crate) struct Descriptor {
    epoll: Epoll,
    timer: Timer,
    bell: Arc<EventFd>,
}

impl Wake for EventFd {
    fn wake(&self) {
        self.signal();
    }
}

impl Descriptor {
    pub(crate) fn new() -> io::Result<Self> {
        let (epoll, timer, bell) = (Epoll::new()?, Timer::new()?, Arc::new(EventFd::new()?));
        epoll.add(&timer.fd, 0, Interest::IN)?;
        epoll.add(&bell, 0, Interest::IN)?;
        Ok(Self { epoll, timer, bell })
    }

    /// Makes the descriptor readable until `clear_wakes`.
    pub(crate) fn waker(&self) -> Weak<dyn Wake> {
        Arc::<EventFd>::downgrade(&self.bell)
    }

    pub(crate) fn clear_wakes(&self) {
        self.bell.take();
    }

    /// Makes the descriptor readable from `time`, in place of any time that was set before.
    pub(crate) fn arm(&self, clock: &Clock, time: u64) {
        match &clock.manual {
            Some(manual) => manual.set_alarm(self.waker(), time),
            None if self.timer.time() != time => self.timer.set(time),
            None => {}
        }
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
