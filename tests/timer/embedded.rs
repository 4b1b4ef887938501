//! `Timers` inside someone else's event loop, on any platform.

use std::thread;
use std::time::{Duration, Instant};

use hazq::timer::{ScheduleError, Timers};

use crate::{HOUR, ms};
use common::{Drops, watchdog};

#[test]
fn a_loop_that_sleeps_until_the_next_deadline_gets_every_value_and_none_early() {
    let (_watchdog, timers, start) = (watchdog(), Timers::new().unwrap(), Instant::now());
    timers.schedule_after(Duration::MAX, start).unwrap();
    for deadline in [3, 1, 2].map(|delay| start + ms(delay)) {
        timers.schedule_at(deadline, deadline).unwrap();
    }
    let mut popped = Vec::new();
    while let Some(deadline) = timers.next_deadline() {
        thread::sleep(deadline.saturating_duration_since(Instant::now()));
        popped.extend(
            timers
                .pop_due()
                .inspect(|&due| assert!(Instant::now() >= due)),
        );
    }
    assert_eq!(popped, [1, 2, 3].map(|delay| start + ms(delay)));
}

#[test]
fn values_come_back_when_full_and_are_dropped_with_the_timers() {
    let (drops, timers) = (
        Drops::default(),
        Timers::builder().capacity(2).build().unwrap(),
    );
    let entries = [(); 2].map(|()| timers.schedule_after(HOUR, drops.token()).unwrap());
    let refused = timers.schedule_after(HOUR, drops.token());
    assert!(matches!(refused, Err(ScheduleError::Full(_))));
    assert_eq!((drops.count(), timers.len()), (0, 2));
    drop(timers);
    assert_eq!(drops.count(), 2);
    assert!(entries.iter().all(|entry| entry.take().is_none()));
}

#[test]
fn values_may_borrow_and_have_any_size() {
    fn round_trip<T: Clone + PartialEq>(value: T) {
        let timers = Timers::new().unwrap();
        timers.schedule_at(Instant::now(), value.clone()).unwrap();
        assert!(timers.pop_due() == Some(value));
    }
    #[derive(Clone, PartialEq)]
    #[repr(align(256))]
    struct Aligned(u8);
    round_trip(());
    round_trip([7u8; 5000]);
    round_trip(Aligned(7));
    round_trip(String::from("borrowed").as_str());
}

#[test]
fn the_length_is_one_that_held() {
    let timers = Timers::new().unwrap();
    let schedule = |()| timers.schedule_after(HOUR, ()).unwrap();
    for timer in [(); 1_000].map(schedule) {
        timer.take().unwrap();
    }
    std::thread::scope(|scope| {
        let churn = scope.spawn(|| (0..20_000).for_each(|_| schedule(()).take().unwrap()));
        while !churn.is_finished() {
            assert!(timers.len() <= 1);
        }
    });
}
