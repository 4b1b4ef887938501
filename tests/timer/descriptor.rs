//! `Timers` in an event loop that waits on its descriptor.

use std::os::fd::{AsFd, AsRawFd};
use std::thread;
use std::time::Instant;

use hazq::timer::{ManualClock, Timers};

use crate::{HOUR, ms, us};
use common::watchdog;

const FOREVER: i32 = -1;

/// Whether `source` becomes readable within `millis`.
pub fn readable(source: &impl AsFd, millis: i32) -> bool {
    let mut request = libc::pollfd {
        fd: source.as_fd().as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    // SAFETY: `request` is one valid entry.
    unsafe { libc::poll(&mut request, 1, millis) == 1 }
}

#[test]
fn a_poll_loop_gets_every_value_from_other_threads_and_none_early() {
    let _watchdog = watchdog();
    let timers = Timers::new().unwrap();
    let produce = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..2000 {
            let deadline = Instant::now() + us(random.u64(..2000));
            let doomed = timers.schedule_after(HOUR, None).unwrap();
            let moved = timers.schedule_after(HOUR, Some(deadline)).unwrap();
            assert!(doomed.cancel() && moved.reschedule(deadline));
            if random.u8(..20) == 0 {
                thread::sleep(us(100));
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| produce(1));
        scope.spawn(|| produce(2));
        let mut left = 4000;
        while left > 0 {
            readable(&timers, FOREVER);
            // One at a time: the descriptor has to stay readable while more is due.
            if let Some(deadline) = timers.pop_due() {
                assert!(Instant::now() >= deadline.unwrap());
                left -= 1;
            }
        }
    });
    assert!(timers.is_empty() && timers.pop_due().is_none());
    assert!(!readable(&timers, 5));
}

#[test]
fn the_descriptor_follows_a_manual_clock_and_the_tolerance() {
    let clock = ManualClock::new();
    let timers = Timers::builder()
        .clock(&clock)
        .tolerance(ms(10))
        .build()
        .unwrap();
    timers.schedule_after(ms(100), 'a').unwrap();
    timers.schedule_after(ms(105), 'b').unwrap();
    assert_eq!(timers.pop_due(), None);
    clock.advance(ms(109));
    assert!(!readable(&timers, 5));
    clock.advance(ms(1));
    assert!(readable(&timers, 10_000));
    assert_eq!(
        [(); 3].map(|()| timers.pop_due()),
        [Some('a'), Some('b'), None]
    );
    assert!(!readable(&timers, 0));
}

#[test]
fn pushing_back_and_later_deadlines_leave_the_loop_asleep() {
    let timers = Timers::new().unwrap();
    let entry = timers.schedule_after(HOUR, ()).unwrap();
    assert_eq!(timers.pop_due(), None);
    timers.schedule_after(HOUR * 2, ()).unwrap();
    assert!((0..100_000).all(|_| entry.reschedule_after(HOUR)));
    assert!(!readable(&timers, 0));
    assert!(entry.reschedule_after(HOUR / 2));
    assert!(readable(&timers, 0));
}

#[test]
fn asking_for_the_next_deadline_leaves_the_descriptor_in_order() {
    let timers = Timers::new().unwrap();
    timers.schedule_after(ms(5), ()).unwrap();
    assert!(timers.next_deadline().is_some());
    while timers.pop_due().is_none() {
        assert!(readable(&timers, 10_000));
    }
}
