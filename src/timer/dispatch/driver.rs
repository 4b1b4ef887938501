//! The seam between the scheduler's logic and the kernel: clock, arm, wait and wake.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Weak;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::sync::AtomicU64;
use crate::sys::event::{Epoll, EventFd, Events, Interest, TimerFd, monotonic_nanos};
use crate::timer::clock::NEVER;

pub(crate) trait Wake: Send + Sync {
    /// Ends one `wait`, now or when the next begins.
    fn wake(&self);
}

pub(crate) trait Driver: Wake {
    fn now(&self) -> u64;
    /// Ends one `wait` at `time`, in place of any time that was set before.
    fn arm(&self, time: u64);
    fn wait(&self, events: &mut Events);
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
        Self::new(Interest::READABLE | Interest::EDGE)
    }

    /// For someone else's event loop: readable until `clear_wakes` and `arm`.
    pub(crate) fn level_triggered() -> io::Result<Self> {
        Self::new(Interest::READABLE)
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

    fn wait(&self, events: &mut Events) {
        let waited = self.epoll.wait(events, None);
        waited.expect("an open epoll can be waited on");
    }
}

impl AsFd for EpollDriver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

/// Wakes a thread, and skips the system call while an earlier wake is still unanswered.
pub(crate) struct Doorbell {
    /// Weak, so that a handle that outlives its scheduler holds no descriptor open.
    target: Weak<dyn Wake>,
    /// Counts wake-ups. A ringer publishes its news and then reads this; a woken thread raises it
    /// and then looks for news. Both are `SeqCst`, so a ringer that reads the old count is heard.
    answers: AtomicU64,
    /// A value of `answers` that a wake has followed. It is written after the wake, so that nobody
    /// relies on a ringer that is preempted before its system call.
    rung_at: AtomicU64,
}

impl Doorbell {
    pub(crate) fn new(target: Weak<dyn Wake>) -> Self {
        Self {
            target,
            answers: AtomicU64::new(1),
            rung_at: AtomicU64::new(0),
        }
    }

    /// Makes sure that some thread calls `answer` after this.
    pub(crate) fn ring(&self) {
        let answers = self.answers.load(SeqCst);
        if self.rung_at.load(Relaxed) != answers {
            if let Some(target) = self.target.upgrade() {
                target.wake();
            }
            self.rung_at.store(answers, Relaxed);
        }
    }

    /// Called after every wait, before looking for work.
    pub(crate) fn answer(&self) {
        self.answers.fetch_add(1, SeqCst);
    }
}
