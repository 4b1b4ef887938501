//! The descriptor of `Timers`, on which somebody else waits.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use portable_atomic::AtomicU64;

use super::epoll::EpollDriver;
use super::{Driver, Wake};
use crate::timer::clock::{Clock, NEVER};

pub(crate) struct Descriptor {
    driver: Arc<EpollDriver>,
    /// The time of the real timer. Calls of `arm` take turns.
    armed: AtomicU64,
}

impl Descriptor {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            driver: Arc::new(EpollDriver::level_triggered()?),
            armed: AtomicU64::new(NEVER),
        })
    }

    /// Makes the descriptor readable until `clear_wakes`.
    pub(crate) fn waker(&self) -> Weak<dyn Wake> {
        Arc::<EpollDriver>::downgrade(&self.driver)
    }

    pub(crate) fn clear_wakes(&self) {
        self.driver.clear_wakes();
    }

    /// Makes the descriptor readable from `time`, in place of any time that was set before.
    pub(crate) fn arm(&self, clock: &Clock, time: u64) {
        match &clock.manual {
            Some(manual) => manual.set_alarm(self.waker(), time),
            None if self.armed.swap(time, Relaxed) != time => self.driver.arm(time),
            None => {}
        }
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.driver.as_fd()
    }
}
