//! What the scheduler needs of the operating system: a clock, one timer, and a way to be woken.
//!
//! | file | job |
//! |---|---|
//! | `epoll` | Linux: timerfds and an eventfd under one epoll |
//! | `portable` | anywhere: a mutex and a condition variable |
//! | `virtual_time` | under a `ManualClock` |
//! | `descriptor` | for `Timers`: an epoll on which somebody else waits |

#[cfg_attr(not(target_os = "linux"), path = "no_descriptor.rs")]
pub(crate) mod descriptor;
#[cfg(target_os = "linux")]
mod epoll;
pub(crate) mod portable;
pub(crate) mod virtual_time;

use std::io;
use std::sync::Arc;

use crate::sys::event::monotonic_nanos;

pub(crate) trait Wake: Send + Sync {
    /// Ends one `wait`, now or when the next begins.
    fn wake(&self);
}

/// Any number of threads may wait on one driver. Each event ends the wait of one.
pub(crate) trait Driver: Wake {
    fn now(&self) -> u64 {
        monotonic_nanos()
    }

    /// Ends one `wait` at `time`, in place of any time that was set before.
    ///
    /// `then` is the time that the next call will probably ask for, or `NEVER`. A driver may set a
    /// timer for that too, which ends another `wait` unless a call replaces it.
    fn arm(&self, time: u64, then: u64);

    fn wait(&self);
}

/// The best driver that the platform has.
pub(crate) fn native() -> io::Result<Arc<dyn Driver>> {
    #[cfg(target_os = "linux")]
    return Ok(Arc::new(epoll::EpollDriver::new()?));
    #[cfg(not(target_os = "linux"))]
    Ok(Arc::new(portable::PortableDriver::default()))
}
