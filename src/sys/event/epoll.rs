//! Waiting on several descriptors at once.

use std::io;
use std::ops::BitOr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use super::own;
use crate::sys::check;

/// What to report about a descriptor. Combine with `|`. A hang-up is always reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interest(libc::c_int);

impl Interest {
    pub(crate) const READABLE: Self = Self(libc::EPOLLIN);
    pub(crate) const WRITABLE: Self = Self(libc::EPOLLOUT);
    /// Report each change once, to one waiting thread, instead of for as long as it holds.
    pub(crate) const EDGE: Self = Self(libc::EPOLLET);
}

impl BitOr for Interest {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What one descriptor is ready for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub(crate) token: u64,
    /// There is data, or the end of it: a peer that only stops sending is not a hang-up.
    pub(crate) readable: bool,
    pub(crate) writable: bool,
    /// Both directions are closed, or the descriptor is in error.
    pub(crate) hang_up: bool,
}

/// A reusable buffer for [`Epoll::wait`].
pub(crate) struct Events(Vec<libc::epoll_event>);

impl Events {
    pub(crate) fn with_capacity(events: usize) -> Self {
        Self(Vec::with_capacity(events.max(1)))
    }

    /// The events of the last wait.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Event> + '_ {
        self.0.iter().map(|event| {
            let has = |flags: libc::c_int| event.events & flags as u32 != 0;
            Event {
                token: event.u64,
                readable: has(libc::EPOLLIN),
                writable: has(libc::EPOLLOUT),
                hang_up: has(libc::EPOLLHUP | libc::EPOLLERR),
            }
        })
    }
}

/// A set of descriptors. Its own descriptor is readable while any of them has an event.
#[derive(Debug)]
pub(crate) struct Epoll(OwnedFd);

impl Epoll {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointer, and returns a new descriptor or -1.
        unsafe { own(libc::epoll_create1(libc::EPOLL_CLOEXEC)) }.map(Self)
    }

    pub(crate) fn add(&self, fd: impl AsFd, token: u64, interest: Interest) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_ADD, fd.as_fd(), token, interest)
    }

    pub(crate) fn modify(&self, fd: impl AsFd, token: u64, interest: Interest) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_MOD, fd.as_fd(), token, interest)
    }

    pub(crate) fn delete(&self, fd: impl AsFd) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_DEL, fd.as_fd(), 0, Interest(0))
    }

    /// Replaces `events` with what is ready, waiting until something is or `timeout` has passed.
    /// The timeout is rounded up to a millisecond, and starts again after a signal handler.
    pub(crate) fn wait(&self, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
        let clamp = |number: u128| libc::c_int::try_from(number).unwrap_or(libc::c_int::MAX);
        let millis = timeout.map_or(-1, |timeout| clamp(timeout.as_nanos().div_ceil(1_000_000)));
        let buffer = &mut events.0;
        buffer.clear();
        let (epoll, room) = (self.0.as_raw_fd(), clamp(buffer.capacity() as u128));
        loop {
            // SAFETY: the buffer has room for `room` events.
            match check(unsafe { libc::epoll_wait(epoll, buffer.as_mut_ptr(), room, millis) }) {
                Ok(count) => {
                    // SAFETY: the kernel has written that many.
                    unsafe { buffer.set_len(count as usize) };
                    return Ok(());
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn control(
        &self,
        operation: libc::c_int,
        fd: BorrowedFd<'_>,
        token: u64,
        interest: Interest,
    ) -> io::Result<()> {
        let mut event = libc::epoll_event {
            events: interest.0 as u32,
            u64: token,
        };
        // SAFETY: `event` is valid for the call, and both descriptors are open.
        check(unsafe { libc::epoll_ctl(self.0.as_raw_fd(), operation, fd.as_raw_fd(), &mut event) })
            .map(drop)
    }
}

impl AsFd for Epoll {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
