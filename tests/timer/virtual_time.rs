//! A scheduler on a manual clock.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, or, poll_once, zip};
use hazq::rt::ThreadConfig;
use hazq::timer::{
    Builder, Handle, ManualClock, MissedTicks, Periodic, Scheduler, Shutdown, Timers,
};

use crate::{HOUR, ms, scaled, wait_until};
use common::watchdog;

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
            for number in 0..2 * scaled(3000) as u64 {
                scheduler
                    .schedule_after(secs(1 + number % 2), log.job())
                    .unwrap();
            }
            assert_eq!(advance(2), [[1; scaled(3000)], [2; scaled(3000)]].concat());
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
            block_on(zip(finish(long), finish(short)));
            log.note();
        };
        scheduler.schedule(job).unwrap();
        assert_eq!(advance(10), [5]);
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

/// Gives `advance` every chance to move on while the calling job can still run.
fn dawdle() {
    thread::sleep(ms(2));
}

#[test]
fn a_job_that_races_two_sleeps_resumes_at_the_earlier() {
    for order in [[1, 5], [5, 1]] {
        on_a_clock(Scheduler::builder(), |scheduler, log, advance| {
            let handle = scheduler.handle();
            let job = move || {
                // Each is made at its first poll, and the loser outlives the race.
                let nap = async |seconds| {
                    dawdle();
                    handle.sleep(secs(seconds)).await.map(|()| seconds)
                };
                let [mut first, mut second] = order.map(|seconds| Box::pin(nap(seconds)));
                assert_eq!(block_on(or(&mut first, &mut second)), Ok(1));
                dawdle();
                log.note();
            };
            scheduler.schedule(job).unwrap();
            assert_eq!(advance(10), [1]);
        });
    }
}

#[test]
fn a_message_beats_a_later_timeout_whether_a_job_or_the_test_sends_it() {
    on_a_clock(
        Scheduler::builder().workers(2),
        |scheduler, log, advance| {
            let (handle, (sender, receiver)) = (scheduler.handle(), hazq::channel::unbounded());
            let job = move || {
                for _ in 0..2 {
                    let timeout = async { Err(handle.sleep(secs(5)).await) };
                    let slow_to_notice = poll_fn(|_| {
                        dawdle();
                        Poll::Pending
                    });
                    let message = async { Ok(receiver.recv_async().await) };
                    block_on(or(timeout, or(slow_to_notice, message)))
                        .unwrap()
                        .unwrap();
                    log.note();
                }
            };
            scheduler.schedule(job).unwrap();
            let theirs = sender.clone();
            scheduler
                .schedule_after(secs(1), move || theirs.send(()).unwrap())
                .unwrap();
            assert_eq!(advance(3), [1]);
            sender.send(()).unwrap();
            assert_eq!(advance(10), [3]);
        },
    );
}

#[test]
fn a_test_with_its_own_executor_steps_from_deadline_to_deadline() {
    on_a_clock(Scheduler::builder(), |scheduler, log, advance| {
        let mut task = Box::pin(async {
            for _ in 0..10 {
                scheduler.sleep(secs(1)).await.unwrap();
                log.note();
            }
        });
        while block_on(poll_once(&mut task)).is_none() {
            (log.clock).advance(log.clock.next_deadline().unwrap() - log.clock.now());
        }
        assert_eq!(advance(0), Vec::from_iter(1..=10));
        assert_eq!(log.clock.next_deadline(), None);
    });
}

#[test]
fn the_next_deadline_follows_every_change_to_jobs_and_values() {
    on_a_clock(Scheduler::builder(), |scheduler, log, advance| {
        let next = || (log.clock.next_deadline()).map(|at| (at - log.start).as_secs());
        scheduler.schedule_after(Duration::MAX, || ()).unwrap();
        let [first, second] = [10, 20].map(|at| scheduler.schedule_after(secs(at), || ()).unwrap());
        assert_eq!(next(), Some(10));
        assert!(first.reschedule_after(secs(30)));
        assert_eq!(next(), Some(20));
        assert!(second.cancel());
        assert_eq!(next(), Some(30));

        let handle = scheduler.handle();
        let follow_up = move || {
            dawdle();
            handle.schedule_after(secs(7), || ()).unwrap();
        };
        scheduler.schedule(follow_up).unwrap();
        assert_eq!(next(), Some(7));

        let timers = Timers::builder().clock(&log.clock).build().unwrap();
        let _entries = [2, 3].map(|at| timers.schedule_after(secs(at), &log).unwrap());
        assert_eq!(next(), Some(2));
        advance(2);
        assert_eq!(
            next(),
            Some(3),
            "a value that is due does not hold the clock"
        );
        drop(timers);
        assert_eq!(next(), Some(7));
        drop(scheduler);
        assert_eq!(next(), None);
    });
}

/// The table in the manual.
#[test]
fn each_timing_recovers_from_a_long_run_in_its_own_way() {
    let rate = |policy| Periodic::fixed_rate(secs(10)).missed_ticks(policy);
    for (timing, runs, missed) in [
        (rate(MissedTicks::Skip), &[0, 40, 50][..], 3),
        (rate(MissedTicks::Burst), &[0, 35, 35, 35, 40, 50], 0),
        (rate(MissedTicks::Delay), &[0, 35, 45, 55], 2),
        (Periodic::fixed_delay(secs(10)), &[0, 45, 55], 0),
    ] {
        on_a_clock(Scheduler::builder(), |scheduler, log, advance| {
            let (clock, first) = (log.clock.clone(), log.start + secs(1));
            let log = Log {
                start: first,
                ..log
            };
            let job = move |_: &_| {
                log.note();
                if clock.now() == first {
                    clock.advance(secs(35));
                }
            };
            scheduler
                .schedule_periodic(timing.starting_at(first), job)
                .unwrap();
            assert_eq!(advance(56), runs);
            assert_eq!(scheduler.stats().missed_ticks, missed);
        });
    }
}
