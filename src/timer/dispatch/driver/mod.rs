//! What the scheduler needs of the operating system: a clock, one timer, and a way to be woken.
//!
//! | file | job |
//! |---|---|
//! | `epoll` | Linux: a timerfd and an eventfd under one epoll |
//! | `portable` | anywhere, and under Miri: a mutex and a condition variable |
//! | `virtual_time` | under a `ManualClock` |

#[cfg(all(target_os = "linux", not(miri)))]
mod epoll;
pub(crate) mod portable;
pub(crate) mod virtual_time;

use std::io;
use std::sync::Arc;

use crate::timer::clock::real_now;

/// Any number of threads may wait on one driver. Each event ends the wait of one.
pub(crate) trait Driver: Send + Sync {
    fn now(&self) -> u64 {
        real_now()
    }

    /// Ends one `wait`, now or when the next begins.
    fn wake(&self);

    /// Ends one `wait` at `time`, in place of any time that was set before.
    fn arm(&self, time: u64);

    /// May end early.
    fn wait(&self);

    /// For somebody else to wait on. It is readable from `wake` until `clear_wakes`, and from the
    /// armed time until the next `arm`.
    #[cfg(target_os = "linux")]
    fn descriptor(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        None
    }

    fn clear_wakes(&self) {}
}

/// The best driver that the platform has.
pub(crate) fn native() -> io::Result<Arc<dyn Driver>> {
    #[cfg(all(target_os = "linux", not(miri)))]
    return Ok(Arc::new(epoll::EpollDriver::new()?));
    #[cfg(not(all(target_os = "linux", not(miri))))]
    Ok(Arc::new(portable::PortableDriver::default()))
}
