//! Waiting on several descriptors at once.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::epoll::{self, CreateFlags, Event, EventData};
use rustix::io::Errno;

use super::timespec;

/// What to report about a descriptor, or what it is ready for. A hang-up or an error is always
/// reported. `ET` reports each change once, to one waiting thread, instead of for as long as it holds.
pub(crate) use epoll::EventFlags as Interest;

/// A set of descriptors. Its own descriptor is readable while any of them has an event.
#[derive(Debug)]
pub(crate) struct Epoll(OwnedFd);

impl Epoll {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    pub(crate) fn add(&self, fd: impl AsFd, token: u64, interest: Interest) -> io::Result<()> {
        let token = EventData::new_u64(token);
        Ok(epoll::add(&self.0, fd, token, interest)?)
    }

    pub(crate) fn modify(&self, fd: impl AsFd, token: u64, interest: Interest) -> io::Result<()> {
        let token = EventData::new_u64(token);
        Ok(epoll::modify(&self.0, fd, token, interest)?)
    }

    pub(crate) fn delete(&self, fd: impl AsFd) -> io::Result<()> {
        Ok(epoll::delete(&self.0, fd)?)
    }

    /// The tokens of up to `MOST` descriptors that are ready, once any is or `timeout` has passed.
    /// The timeout is rounded up to a millisecond. A signal handler ends the wait with no events:
    /// were it begun again, a profiler's signals could put the timeout off for ever.
    pub(crate) fn wait<const MOST: usize>(
        &self,
        timeout: Option<Duration>,
    ) -> io::Result<impl Iterator<Item = (u64, Interest)> + use<MOST>> {
        // Anything longer would need `epoll_pwait2`, from Linux 5.11.
        const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);
        let timeout = timeout.map(|timeout| timespec(timeout.min(LONGEST).as_nanos() as u64));
        let (flags, data) = (Interest::empty(), EventData::new_u64(0));
        let mut events = [Event { flags, data }; MOST];
        let count = match epoll::wait(&self.0, &mut events, timeout.as_ref()) {
            Err(Errno::INTR) => 0,
            count => count?,
        };
        let ready = events.into_iter().take(count);
        Ok(ready.map(|event| (event.data.u64(), event.flags)))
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
        let wait = move || Epoll::new()?.wait::<1>(Some(timeout)).map(Iterator::count);
        let waiter = thread::spawn(wait);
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
