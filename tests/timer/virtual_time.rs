//! A scheduler on a manual clock.

use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use hazq::rt::ThreadConfig;
use hazq::timer::{Builder, Handle, ManualClock, Scheduler, Shutdown, Timers};

use crate::common::watchdog;
use crate::{HOUR, ms, wait_until};

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Notes the clock's time, in seconds from the start.
#[derive(Clone)]
struct Log {
    clock: ManualClock,
    start: Instant,
    times: mpsc::Sender<u64>,
}

impl Log {
    fn note(&self) {
        let elapsed = self.clock.now() - self.start;
        assert_eq!(elapsed.subsec_nanos(), 0);
        self.times.send(elapsed.as_secs()).unwrap();
    }

    fn job(&self) -> impl FnOnce() + Send + use<> {
        let log = self.clone();
        move || log.note()
    }
}

/// Runs `test` with each kind of dispatcher. Its last argument advances the clock by some seconds,
/// and returns what was noted meanwhile.
fn on_a_clock(builder: Builder, test: impl Fn(Scheduler, Log, &dyn Fn(u64) -> Vec<u64>)) {
    let _watchdog = watchdog();
    for builder in [
        builder.clone(),
        builder.dedicated_dispatcher(ThreadConfig::new()),
    ] {
        let (clock, (times, noted)) = (ManualClock::new(), mpsc::channel());
        let scheduler = builder.clock(&clock).build().unwrap();
        let log = Log {
            clock: clock.clone(),
            start: clock.now(),
            times,
        };
        test(scheduler, log, &|seconds| {
            clock.advance(secs(seconds));
            noted.try_iter().collect()
        });
    }
}

#[test]
fn a_job_that_retries_sees_its_own_time_at_each_run() {
    fn retry(scheduler: Handle, log: Log) {
        let again = scheduler.clone();
        let job = move || {
            log.note();
            retry(again, log);
        };
        scheduler.schedule_after(secs(10), job).unwrap();
    }
    for workers in [1, 3] {
        on_a_clock(
            Scheduler::builder().workers(workers),
            |scheduler, log, advance| {
                retry(scheduler.handle(), log.clone());
                assert_eq!(advance(60), [10, 20, 30, 40, 50, 60]);
                assert_eq!(advance(9), []);
                assert_eq!(log.clock.now() - log.start, secs(69));
                assert_eq!(advance(1), [70]);
            },
        );
    }
}

#[test]
fn advancing_waits_for_every_job_that_is_due() {
    on_a_clock(
        Scheduler::builder().workers(2),
        |scheduler, log, advance| {
            let slow = log.job();
            let job = move || {
                thread::sleep(ms(20));
                slow();
            };
            scheduler.schedule(job).unwrap();
            assert_eq!(advance(0), [0]);
            // More than the ready queue takes.
            for number in 0..6000 {
                scheduler
                    .schedule_after(secs(1 + number % 2), log.job())
                    .unwrap();
            }
            assert_eq!(advance(2), [[1; 3000], [2; 3000]].concat());
        },
    );
}

#[test]
fn ticks_are_exact_whatever_the_tolerance() {
    on_a_clock(
        Scheduler::builder().tolerance(ms(10)),
        |scheduler, log, advance| {
            let (late, lateness) = mpsc::channel();
            let _observation = scheduler.observe(move |by, took| late.send(by + took).unwrap());
            let job = move |tick: &hazq::timer::Tick| assert_eq!(tick.scheduled(), log.clock.now());
            scheduler.schedule_every(ms(2), job).unwrap();
            advance(1);
            assert_eq!(Vec::from_iter(lateness.try_iter()), [Duration::ZERO; 500]);
            assert_eq!(
                (scheduler.stats().missed_ticks, scheduler.stats().panicked),
                (0, 0)
            );
        },
    );
}

#[test]
fn moving_cancelling_and_shutting_down_go_by_the_clock() {
    on_a_clock(Scheduler::builder(), |scheduler, log, advance| {
        let [later, sooner, cancelled, _discarded] = [10, 20, 30, 3600].map(|at| {
            scheduler
                .schedule_at(log.start + secs(at), log.job())
                .unwrap()
        });
        assert_eq!(advance(5), []);
        assert!(later.reschedule_after(secs(20)) && sooner.reschedule_after(secs(1)));
        assert!(cancelled.cancel());
        assert_eq!(advance(60), [6, 25]);
        scheduler.schedule(log.job()).unwrap();
        assert_eq!(scheduler.shutdown(Shutdown::Discard).never_ran, 1);
        assert_eq!(advance(7200), [65]);
    });
}

#[test]
fn a_sleep_follows_the_clock() {
    on_a_clock(Scheduler::builder(), |scheduler, _, advance| {
        let mut sleep = scheduler.sleep(HOUR);
        let mut poll = || Pin::new(&mut sleep).poll(&mut Context::from_waker(Waker::noop()));
        assert_eq!(poll(), Poll::Pending);
        advance(3599);
        assert_eq!(poll(), Poll::Pending);
        advance(1);
        assert_eq!(poll(), Poll::Ready(Ok(())));

        let sleep = scheduler.sleep(HOUR);
        let task = thread::spawn(|| block_on(sleep));
        wait_until(|| scheduler.stats().pending == 1);
        advance(3600);
        assert_eq!(task.join().unwrap(), Ok(()));
    });
}

#[test]
fn time_moves_on_for_a_job_that_blocks_on_a_sleep() {
    on_a_clock(Scheduler::builder(), |scheduler, log, advance| {
        let (handle, queued) = (scheduler.handle(), log.job());
        let job = move || {
            for _ in 0..3 {
                block_on(handle.sleep(secs(10))).unwrap();
                log.note();
            }
        };
        scheduler.schedule(job).unwrap();
        scheduler.schedule_after(secs(15), queued).unwrap();
        assert_eq!(advance(25), [10, 20]);
        assert_eq!(advance(35), [30, 30]);
    });
}

#[test]
fn time_moves_on_for_a_job_that_joins_two_sleeps() {
    on_a_clock(Scheduler::builder(), |scheduler, log, advance| {
        let handle = scheduler.handle();
        let job = move || {
            // Each is dropped as it ends, the shorter while the longer is still awaited.
            let [long, short] = [5, 1].map(|seconds| handle.sleep(secs(seconds)));
            let finish = async |sleep: hazq::timer::Sleep| sleep.await.unwrap();
            block_on(futures_lite::future::zip(finish(long), finish(short)));
            log.note();
        };
        scheduler.schedule(job).unwrap();
        assert_eq!(advance(10), [5]);
    });
}

#[test]
fn a_job_that_advances_the_clock_takes_that_long() {
    on_a_clock(Scheduler::builder(), |scheduler, log, advance| {
        let job = move |_: &_| {
            log.note();
            if log.clock.now() == log.start + secs(10) {
                log.clock.advance(secs(25));
            }
        };
        scheduler.schedule_every(secs(10), job).unwrap();
        assert_eq!(advance(50), [10, 40, 50]);
        assert_eq!(scheduler.stats().missed_ticks, 2);
    });
}

#[test]
fn schedulers_and_timers_share_one_clock() {
    on_a_clock(Scheduler::builder(), |first, log, advance| {
        let second = Scheduler::builder().clock(&log.clock).build().unwrap();
        let timers = Timers::builder().clock(&log.clock).build().unwrap();
        timers.schedule_after(secs(4), ()).unwrap();
        let (other, then) = (second.handle(), log.job());
        let pass_on = move || _ = other.schedule_after(secs(1), then).unwrap();
        first.schedule_after(secs(1), pass_on).unwrap();
        first.schedule_after(secs(3), log.job()).unwrap();
        assert_eq!((advance(3), timers.pop_due()), (vec![2, 3], None));
        assert_eq!((advance(1), timers.pop_due()), (vec![], Some(())));
    });
}
