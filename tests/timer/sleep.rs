//! The sleep futures.

use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use hazq::timer::{ScheduleError, Scheduler, Shutdown, Sleep};

use crate::{HOUR, in_every_mode, ms, scaled, us, wait_until};

/// Polls once with a waker that goes nowhere.
fn started(mut sleep: Sleep) -> Sleep {
    let _ = Pin::new(&mut sleep).poll(&mut Context::from_waker(Waker::noop()));
    sleep
}

#[test]
fn a_sleep_is_never_short() {
    in_every_mode(Scheduler::builder(), |scheduler| {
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
    in_every_mode(Scheduler::builder(), |scheduler| {
        let sleep = started(scheduler.sleep(ms(20)));
        assert_eq!(thread::spawn(|| block_on(sleep)).join().unwrap(), Ok(()));
    });
}

#[test]
fn a_sleep_holds_capacity_until_it_is_dropped_and_never_blocks_for_it() {
    let builder = Scheduler::builder().capacity(1);
    in_every_mode(builder.enqueue_timeout(Duration::MAX), |scheduler| {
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
    in_every_mode(Scheduler::builder(), |scheduler| {
        let sleep = scheduler.sleep(HOUR);
        let sleeper = thread::spawn(|| block_on(sleep));
        wait_until(|| scheduler.stats().pending == 1);
        scheduler.shutdown(Shutdown::Discard);
        assert_eq!(sleeper.join().unwrap(), Err(ScheduleError::ShutDown(())));
        assert_eq!(
            block_on(scheduler.sleep(HOUR)),
            Err(ScheduleError::ShutDown(()))
        );
    });
}

#[test]
fn a_job_on_the_only_worker_can_block_on_a_sleep() {
    // Alone, and ahead of more jobs than the ready queue takes.
    for waiting in [0, scaled(5000)] {
        in_every_mode(Scheduler::builder(), |scheduler| {
            let (handle, (woke, wakes)) = (scheduler.handle(), mpsc::channel());
            let job = move || {
                (0..waiting).for_each(|_| _ = handle.schedule(|| ()).unwrap());
                for nap in [ms(5), ms(1), HOUR] {
                    woke.send(block_on(handle.sleep(nap))).unwrap();
                }
            };
            scheduler.schedule(job).unwrap();
            assert!(wakes.iter().take(2).eq([Ok(()), Ok(())]));
            drop(scheduler);
            assert_eq!(wakes.recv(), Ok(Err(ScheduleError::ShutDown(()))));
        });
    }
}
