//! Waiting for events on Linux: timerfd, eventfd and epoll.

// The debug server uses more of these than the scheduler does.
#![cfg_attr(
    any(not(feature = "telemetry"), miri),
    allow(dead_code, unused_imports)
)]

mod counter;
mod epoll;

pub(crate) use counter::{EventFd, TimerFd};
pub(crate) use epoll::{Epoll, Interest};
use rustix::time::Timespec;

#[inline]
fn timespec(nanos: u64) -> Timespec {
    Timespec {
        // 68 years of uptime, which also fits the 32-bit `time_t` of an old kernel.
        tv_sec: (nanos / 1_000_000_000).min(i32::MAX as u64) as _,
        tv_nsec: (nanos % 1_000_000_000) as _,
    }
}

#[cfg(all(test, not(loom), not(miri)))]
mod tests {
    use super::*;
    use std::time::Duration;

    /// To the kernel, a time of zero means "disarm". The integration tests reach all the rest.
    #[test]
    fn a_timerfd_expires_even_at_time_zero() {
        let (epoll, timer) = (Epoll::new().unwrap(), TimerFd::new().unwrap());
        epoll.add(&timer, 0, Interest::IN).unwrap();
        timer.arm_at(0);
        let ready = epoll.wait::<1>(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(ready.count(), 1);
    }
}
