//! Waiting on several descriptors at once.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData};
use rustix::io::{Errno, retry_on_intr};

use super::timespec;

/// What to report about a descriptor. A hang-up is always reported. `ET` reports each change once,
/// to one waiting thread, instead of for as long as it holds.
pub(crate) use epoll::EventFlags as Interest;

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
pub(crate) struct Events(Vec<epoll::Event>);

impl Events {
    pub(crate) fn with_capacity(events: usize) -> Self {
        Self(Vec::with_capacity(events.max(1)))
    }

    /// The events of the last wait.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Event> + '_ {
        self.0.iter().map(|event| {
            let flags = event.flags;
            Event {
                token: event.data.u64(),
                readable: flags.contains(Interest::IN),
                writable: flags.contains(Interest::OUT),
                hang_up: flags.intersects(Interest::HUP | Interest::ERR),
            }
        })
    }
}

/// A set of descriptors. Its own descriptor is readable while any of them has an event.
#[derive(Debug)]
pub(crate) struct Epoll(OwnedFd);

impl Epoll {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    pub(crate) fn add(&self, fd: impl AsFd, token: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::add(
            &self.0,
            fd,
            EventData::new_u64(token),
            interest,
        )?)
    }

    pub(crate) fn modify(&self, fd: impl AsFd, token: u64, interest: Interest) -> io::Result<()> {
        Ok(epoll::modify(
            &self.0,
            fd,
            EventData::new_u64(token),
            interest,
        )?)
    }

    pub(crate) fn delete(&self, fd: impl AsFd) -> io::Result<()> {
        Ok(epoll::delete(&self.0, fd)?)
    }

    /// Replaces `events` with what is ready, waiting until something is or `timeout` has passed.
    /// The timeout is rounded up to a millisecond. A signal handler ends the wait with no events:
    /// were it begun again, a profiler's signals could put the timeout off for ever.
    pub(crate) fn wait(&self, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
        // Anything longer would need `epoll_pwait2`, from Linux 5.11.
        const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);
        let timeout = timeout.map(|timeout| timespec(timeout.min(LONGEST).as_nanos() as u64));
        events.0.clear();
        match epoll::wait(&self.0, spare_capacity(&mut events.0), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Waits until something is ready, for a caller that does not care what.
    pub(crate) fn wait_for_any(&self) -> io::Result<()> {
        let mut events = [std::mem::MaybeUninit::uninit(); 2];
        Ok(retry_on_intr(|| {
            epoll::wait(&self.0, &mut events, None).map(drop)
        })?)
    }
}

impl AsFd for Epoll {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(all(test, not(loom), not(miri)))]
mod tests {
    use std::os::unix::thread::JoinHandleExt;
    use std::thread;
    use std::time::Instant;

    use super::*;

    #[test]
    fn signals_do_not_put_off_a_timeout() {
        extern "C" fn ignore(_: libc::c_int) {}
        // SAFETY: the handler does nothing, and no other test uses this signal.
        unsafe { libc::signal(libc::SIGURG, ignore as *const () as libc::sighandler_t) };

        let timeout = Duration::from_secs(10);
        let waiter = thread::spawn(move || {
            let mut events = Events::with_capacity(1);
            Epoll::new()?.wait(&mut events, Some(timeout))?;
            io::Result::Ok(events.iter().count())
        });
        let start = Instant::now();
        while !waiter.is_finished() {
            assert!(start.elapsed() < 2 * timeout, "the wait keeps restarting");
            // SAFETY: the thread has not been joined, so its ID is valid.
            unsafe { libc::pthread_kill(waiter.as_pthread_t() as libc::pthread_t, libc::SIGURG) };
            thread::yield_now();
        }
        assert_eq!(waiter.join().unwrap().unwrap(), 0);
    }
}
