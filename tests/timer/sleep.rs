//! The sleep futures.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use hazq::timer::{ScheduleError, Scheduler, Shutdown, Sleep};

use crate::{HOUR, in_both_modes, ms, us};

/// Polls once with a waker that goes nowhere.
fn started(mut sleep: Sleep) -> Sleep {
    let _ = Pin::new(&mut sleep).poll(&mut Context::from_waker(Waker::noop()));
    sleep
}

#[test]
fn a_sleep_is_never_short() {
    in_both_modes(Scheduler::builder(), |scheduler| {
        for nap in [0, 1, 50, 300, 2000].map(us) {
            let start = Instant::now();
            block_on(scheduler.sleep(nap)).unwrap();
            assert!(start.elapsed() >= nap);
            block_on(scheduler.sleep_until(start + 2 * nap)).unwrap();
            assert!(start.elapsed() >= 2 * nap);
        }
    });
}

#[test]
fn a_sleep_wakes_the_task_that_polled_it_last() {
    in_both_modes(Scheduler::builder(), |scheduler| {
        let sleep = started(scheduler.sleep(ms(20)));
        assert_eq!(thread::spawn(|| block_on(sleep)).join().unwrap(), Ok(()));
    });
}

#[test]
fn a_sleep_holds_capacity_until_it_is_dropped_and_never_blocks_for_it() {
    let builder = Scheduler::builder().capacity(1);
    in_both_modes(builder.enqueue_timeout(Duration::MAX), |scheduler| {
        let forever = started(scheduler.sleep(Duration::MAX));
        assert_eq!(
            block_on(scheduler.sleep(HOUR)),
            Err(ScheduleError::Full(()))
        );
        drop(forever);
        assert_eq!(block_on(scheduler.sleep(ms(1))), Ok(()));
    });
}

#[test]
fn a_shutdown_fails_the_sleeps_that_it_drops() {
    in_both_modes(Scheduler::builder(), |scheduler| {
        let sleep = started(scheduler.sleep(HOUR));
        let sleeper = thread::spawn(|| block_on(sleep));
        thread::sleep(ms(5));
        scheduler.shutdown(Shutdown::Discard);
        assert_eq!(sleeper.join().unwrap(), Err(ScheduleError::ShutDown(())));
        assert_eq!(
            block_on(scheduler.sleep(HOUR)),
            Err(ScheduleError::ShutDown(()))
        );
    });
}
