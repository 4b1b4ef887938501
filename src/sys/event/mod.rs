//! Waiting for events on Linux: timerfd, eventfd and epoll.

// The debug server uses more of these than the scheduler does.
#![cfg_attr(
    any(not(feature = "telemetry"), miri),
    allow(dead_code, unused_imports)
)]

mod counter;
mod epoll;

pub(crate) use counter::{EventFd, TimerFd};
pub(crate) use epoll::{Epoll, Event, Events, Interest};
use rustix::time::Timespec;

#[inline]
pub(super) fn timespec(nanos: u64) -> Timespec {
    Timespec {
        // 68 years of uptime, which also fits the 32-bit `time_t` of an old kernel.
        tv_sec: (nanos / 1_000_000_000).min(i32::MAX as u64) as _,
        tv_nsec: (nanos % 1_000_000_000) as _,
    }
}

#[cfg(all(test, not(loom), not(miri)))]
mod tests {
    use super::*;
    use crate::sys::clock::monotonic_nanos;
    use std::io::Write;
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    fn poll(epoll: &Epoll, timeout: Duration) -> Vec<Event> {
        let mut events = Events::with_capacity(4);
        epoll.wait(&mut events, Some(timeout)).unwrap();
        events.iter().collect()
    }

    #[test]
    fn an_eventfd_is_readable_from_signal_to_take() {
        let (epoll, bell) = (Epoll::new().unwrap(), EventFd::new().unwrap());
        epoll.add(&bell, u64::MAX, Interest::IN).unwrap();
        assert!(poll(&epoll, Duration::ZERO).is_empty());
        bell.signal();
        bell.signal();
        assert_eq!(poll(&epoll, Duration::MAX)[0].token, u64::MAX);
        assert_eq!((bell.take(), bell.take()), (2, 0));
        assert!(poll(&epoll, Duration::ZERO).is_empty());
    }

    #[test]
    fn an_edge_is_reported_once_for_each_signal() {
        let (epoll, bell) = (Epoll::new().unwrap(), EventFd::new().unwrap());
        let interest = Interest::IN | Interest::ET;
        epoll.add(&bell, 0, interest).unwrap();
        for _ in 0..2 {
            bell.signal();
            assert_eq!(poll(&epoll, Duration::ZERO).len(), 1);
            assert!(poll(&epoll, Duration::ZERO).is_empty());
        }
    }

    #[test]
    fn a_timerfd_expires_on_time_even_at_time_zero() {
        let (epoll, timer) = (Epoll::new().unwrap(), TimerFd::new().unwrap());
        epoll.add(&timer, 0, Interest::IN).unwrap();
        for deadline in [0, monotonic_nanos() + 2_000_000] {
            timer.arm_at(deadline);
            assert_eq!(poll(&epoll, Duration::from_secs(60)).len(), 1);
            assert!(monotonic_nanos() >= deadline);
            timer.disarm();
            assert!(poll(&epoll, Duration::ZERO).is_empty());
        }
    }

    #[test]
    fn a_socket_reports_room_data_and_hang_up() {
        let epoll = Epoll::new().unwrap();
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        epoll.add(&ours, 1, Interest::OUT).unwrap();
        assert!(poll(&epoll, Duration::ZERO)[0].writable);
        epoll.modify(&ours, 2, Interest::IN).unwrap();
        theirs.write_all(b"x").unwrap();
        let event = poll(&epoll, Duration::ZERO)[0];
        assert!(event.token == 2 && event.readable && !event.hang_up);
        drop(theirs);
        assert!(poll(&epoll, Duration::ZERO)[0].hang_up);
        epoll.delete(&ours).unwrap();
        assert!(poll(&epoll, Duration::ZERO).is_empty());
    }
}
