//! Periodic jobs and `Ticker`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use hazq::timer::{ManualClock, MissedTicks, Periodic, Scheduler, Tick, Ticker, Timer};

use crate::{HOUR, in_every_mode, ms, occupy_worker, once_set, scaled, sending, us};
use common::watchdog;

struct Run {
    tick: Tick,
    start: Instant,
    end: Instant,
}

/// A periodic body that makes `count` runs of `work`, and the record of them.
fn recorded(
    count: usize,
    mut work: impl FnMut(usize, &Tick) + Send,
) -> (impl FnMut(&Tick) + Send, mpsc::Receiver<Run>) {
    let ((ran, runs), mut number) = (mpsc::channel(), 0);
    let body = move |tick: &Tick| {
        let start = Instant::now();
        assert!(start >= tick.scheduled() + tick.lateness());
        work(number, tick);
        number += 1;
        if number == count {
            tick.stop();
        }
        let (tick, end) = (tick.clone(), Instant::now());
        ran.send(Run { tick, start, end }).unwrap();
    };
    (body, runs)
}

/// Gives `check` the first deadline and the runs: in every kind of scheduler, and on a `Ticker`.
fn on_every_runner(
    timing: Periodic,
    count: usize,
    work: fn(usize, &Tick),
    check: impl Fn(Instant, &[Run]),
) {
    let check = |first, runs: Vec<Run>| {
        assert_eq!(runs.len(), count);
        check(first, &runs);
        runs.iter().map(|run| run.tick.missed()).sum::<u64>()
    };
    in_every_mode(Scheduler::builder().workers(2), |scheduler| {
        let (first, (body, runs)) = (Instant::now() + ms(1), recorded(count, work));
        scheduler
            .schedule_periodic(timing.starting_at(first), body)
            .unwrap();
        let missed = check(first, Vec::from_iter(runs));
        let stats = scheduler.stats();
        assert_eq!((stats.run, stats.missed_ticks), (count as u64, missed));
        assert_eq!((stats.pending, stats.cancelled), (0, 0));
    });
    let _watchdog = watchdog();
    let (first, (body, runs)) = (Instant::now() + ms(1), recorded(count, work));
    Ticker::with_timing(timing.starting_at(first))
        .unwrap()
        .run(body);
    check(first, Vec::from_iter(runs));
}

fn stall_in_the_sixth_run(number: usize, _: &Tick) {
    if number == 5 {
        thread::sleep(us(3500));
    }
}

#[test]
fn a_stalled_job_stays_on_its_grid_and_accounts_for_every_period() {
    let timing = Periodic::fixed_rate(ms(1));
    on_every_runner(timing, 40, stall_in_the_sixth_run, |first, runs| {
        let mut periods = 0;
        for run in runs {
            periods += run.tick.missed();
            assert_eq!(run.tick.scheduled(), first + ms(periods));
            periods += 1;
        }
        assert!(runs[6].tick.missed() >= 3);
        // No burst: no tick was due before the run ahead of it ended.
        assert!(
            runs.windows(2)
                .all(|pair| pair[1].tick.scheduled() + us(1) >= pair[0].end)
        );
    });
}

#[test]
fn burst_runs_every_tick() {
    let timing = Periodic::fixed_rate(ms(1)).missed_ticks(MissedTicks::Burst);
    on_every_runner(timing, 15, stall_in_the_sixth_run, |first, runs| {
        for (number, run) in (0..).zip(runs) {
            assert_eq!(
                (run.tick.scheduled(), run.tick.missed()),
                (first + ms(number), 0)
            );
        }
        assert!(runs[6].tick.lateness() >= us(2500));
    });
}

#[test]
fn delay_starts_a_new_grid_from_the_late_run() {
    let timing = Periodic::fixed_rate(ms(1)).missed_ticks(MissedTicks::Delay);
    on_every_runner(timing, 8, stall_in_the_sixth_run, |_, runs| {
        let (late, next) = (&runs[6].tick, &runs[7].tick);
        assert!(late.missed() >= 2);
        assert_eq!(next.scheduled(), late.scheduled() + late.lateness() + ms(1));
    });
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_each_run() {
    let work = |_, _: &Tick| thread::sleep(ms(2));
    on_every_runner(Periodic::fixed_delay(ms(1)), 6, work, |_, runs| {
        assert!(
            runs.windows(2)
                .all(|pair| pair[1].start >= pair[0].end + ms(1))
        );
        assert!(runs.iter().all(|run| run.tick.missed() == 0));
    });
}

#[test]
fn a_fixed_delay_of_zero_runs_again_at_once() {
    let work = |_, tick: &Tick| tick.set_period(Duration::ZERO).unwrap();
    on_every_runner(
        Periodic::fixed_delay(Duration::ZERO),
        100,
        work,
        |_, runs| {
            assert!(
                runs.windows(2)
                    .all(|pair| pair[1].tick.scheduled() >= pair[0].start)
            );
            assert!(runs.iter().all(|run| run.tick.missed() == 0));
        },
    );
}

#[test]
fn a_fixed_delay_of_zero_lets_other_jobs_run() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (timing, (ran, runs)) = (Periodic::fixed_delay(Duration::ZERO), mpsc::channel());
        scheduler.schedule_periodic(timing, |_| ()).unwrap();
        scheduler.schedule_after(ms(1), sending(&ran, ())).unwrap();
        runs.recv().unwrap();
    });
}

#[test]
fn a_tolerance_delays_ticks_and_skips_none() {
    const TOLERANCE: Duration = Duration::from_millis(20);
    in_every_mode(Scheduler::builder().tolerance(TOLERANCE), |scheduler| {
        let (body, runs) = recorded(50, |_, _| ());
        scheduler.schedule_every(ms(2), body).unwrap();
        // A busy machine can make a run later than the tolerance, and only then is a tick dropped.
        // The one that runs in its place is still as old as the tolerance allows.
        let runs = Vec::from_iter(runs);
        let mut after_a_skip = runs.iter().filter(|run| run.tick.missed() > 0);
        assert!(after_a_skip.all(|run| run.tick.lateness() + ms(2) >= TOLERANCE));
    });
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64", not(miri)))]
fn a_ticker_is_on_time_under_seconds_of_timer_slack_and_leaves_that_as_it_was() {
    use hazq::rt::{Settings, ThreadConfig};
    let _watchdog = watchdog();
    for slack in [3, 5].map(Duration::from_secs) {
        let tick = || {
            let mut ticker = Ticker::with_timing(Periodic::fixed_delay(ms(5))).unwrap();
            let mut lateness = [(); 5].map(|()| ticker.wait().lateness());
            lateness.sort();
            (lateness[2], Settings::current().unwrap().timer_slack)
        };
        let thread = ThreadConfig::new().timer_slack(slack).spawn(tick).unwrap();
        let (lateness, afterwards) = thread.join().unwrap();
        assert!(lateness < ms(500), "{lateness:?}");
        assert_eq!(afterwards, slack);
    }
}

#[test]
fn a_job_changes_its_own_period() {
    let work = |_, tick: &Tick| {
        assert!(tick.set_period(Duration::ZERO).is_err());
        tick.set_period(tick.period() * 2).unwrap();
    };
    let timing = Periodic::fixed_rate(ms(1)).missed_ticks(MissedTicks::Burst);
    on_every_runner(timing, 4, work, |first, runs| {
        let offsets = runs.iter().map(|run| run.tick.scheduled() - first);
        assert!(offsets.eq([0, 2, 6, 14].map(ms)));
    });
}

#[test]
fn runs_never_overlap_even_when_rescheduled_to_now() {
    in_every_mode(Scheduler::builder().workers(4), |scheduler| {
        let running = AtomicBool::new(false);
        let (body, runs) = recorded(scaled(300), move |_, _| {
            assert!(!running.swap(true, SeqCst));
            thread::yield_now();
            running.store(false, SeqCst);
        });
        let timer = scheduler
            .schedule_every(Duration::from_nanos(1), body)
            .unwrap();
        while timer.reschedule(Instant::now() - ms(1)) {
            thread::yield_now();
        }
        assert_eq!(
            (runs.iter().count(), scheduler.stats().panicked),
            (scaled(300), 0)
        );
    });
}

#[test]
fn a_reschedule_during_a_run_sets_the_next_tick() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (own, next) = (Arc::new(OnceLock::<Timer>::new()), Instant::now() + ms(10));
        let timer = Arc::clone(&own);
        let (body, runs) = recorded(2, move |_, _| assert!(once_set(&timer).reschedule(next)));
        let timing = Periodic::fixed_rate(HOUR).starting_at(Instant::now());
        own.set(scheduler.schedule_periodic(timing, body).unwrap())
            .unwrap();
        assert_eq!(Vec::from_iter(runs)[1].tick.scheduled(), next);
    });
}

#[test]
fn a_periodic_job_goes_on_while_the_other_worker_is_blocked() {
    in_every_mode(Scheduler::builder().workers(2), |scheduler| {
        let (_busy, (body, runs)) = (occupy_worker(&scheduler), recorded(30, |_, _| ()));
        scheduler.schedule_every(ms(1), body).unwrap();
        assert_eq!(runs.iter().count(), 30);
    });
}

#[test]
fn a_period_of_duration_max_never_comes_round() {
    let clock = ManualClock::new();
    in_every_mode(Scheduler::builder().clock(&clock), |scheduler| {
        let timing = Periodic::fixed_rate(Duration::MAX);
        scheduler
            .schedule_periodic(timing, |_| unreachable!())
            .unwrap();
        let once = scheduler.schedule_periodic(timing.starting_at(clock.now()), |_| ());
        clock.advance(HOUR * 24 * 365 * 10);
        assert!(once.unwrap().cancel_and_wait());
        let stats = scheduler.stats();
        assert_eq!((stats.run, stats.pending, stats.panicked), (1, 1, 0));
    });
}
