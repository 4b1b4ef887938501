//! When one-shot jobs run, and in what order.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use hazq::rt::ThreadConfig;
use hazq::timer::{ManualClock, Scheduler, Shutdown};

use crate::{
    HOUR, in_every_mode, let_it_dispatch, ms, occupy_worker, scaled, sending, us, wait_until,
};
use common::watchdog;

#[test]
fn lone_timers_are_never_early_and_need_no_later_event() {
    for lead in [true, false] {
        in_every_mode(Scheduler::builder().lead(lead), |scheduler| {
            let (ran, runs) = mpsc::channel();
            for delay in [us(200), ms(1), us(1500)].repeat(scaled(20)) {
                let (ran, deadline) = (ran.clone(), Instant::now() + delay);
                let job = move || ran.send(Instant::now()).unwrap();
                scheduler.schedule_at(deadline, job.clone()).unwrap();
                assert!(runs.recv().unwrap() >= deadline);
                let start = Instant::now();
                scheduler.schedule_after(delay, job).unwrap();
                assert!(runs.recv().unwrap() >= start + delay);
            }
        });
    }
}

#[test]
fn an_earlier_job_wakes_a_dispatcher_that_sleeps_for_a_later_one() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (ran, runs) = mpsc::channel();
        scheduler.schedule_after(HOUR, sending(&ran, 0)).unwrap();
        let_it_dispatch(&scheduler);
        scheduler.schedule_after(ms(1), sending(&ran, 1)).unwrap();
        assert_eq!(runs.recv(), Ok(1));
    });
}

#[test]
fn jobs_run_by_deadline_and_then_by_submission() {
    let clock = ManualClock::new();
    in_every_mode(Scheduler::builder().clock(&clock), |scheduler| {
        let (ran, runs) = mpsc::channel();
        let mut random = fastrand::Rng::with_seed(1);
        let start = clock.now() + ms(200);
        for number in 0..scaled(5000) {
            let offset = random.u64(..8);
            let job = sending(&ran, (offset, number));
            scheduler.schedule_at(start + us(offset), job).unwrap();
        }
        clock.advance(HOUR);
        let order = Vec::from_iter(runs.try_iter());
        assert!(order.len() == scaled(5000) && order.is_sorted());
    });
}

#[test]
fn equal_deadlines_keep_their_order_while_slots_are_reused() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (ran, runs) = mpsc::channel();
        let past = Instant::now();
        for number in 0..scaled(30_000) {
            let decoy = scheduler.schedule_after(HOUR, || ()).unwrap();
            scheduler.schedule_at(past, sending(&ran, number)).unwrap();
            decoy.cancel();
        }
        assert!(runs.iter().take(scaled(30_000)).eq(0..scaled(30_000)));
    });
}

#[test]
fn a_past_deadline_runs_now_and_duration_max_never() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (ran, runs) = mpsc::channel();
        let never = scheduler.schedule_after(Duration::MAX, sending(&ran, "never"));
        let far = Instant::now() + HOUR * 24 * 365 * 1000;
        scheduler.schedule_at(far, sending(&ran, "far")).unwrap();
        // Not every platform has an `Instant` from before it started.
        let past = (Instant::now().checked_sub(HOUR * 24 * 365)).unwrap_or_else(Instant::now);
        scheduler.schedule_at(past, sending(&ran, "past")).unwrap();
        assert_eq!(runs.recv(), Ok("past"));
        assert!(never.unwrap().reschedule_after(Duration::ZERO));
        assert_eq!(runs.recv(), Ok("never"));
        assert_eq!(scheduler.stats().pending, 1);
    });
}

#[test]
fn jobs_due_together_get_a_worker_each() {
    in_every_mode(Scheduler::builder().workers(4), |scheduler| {
        for _ in 0..scaled(50) {
            let (all, deadline) = (Arc::new(Barrier::new(5)), Instant::now() + us(300));
            for _ in 0..4 {
                let all = Arc::clone(&all);
                scheduler
                    .schedule_at(deadline, move || _ = all.wait())
                    .unwrap();
            }
            all.wait();
        }
    });
}

#[test]
fn no_more_jobs_run_at_once_than_there_are_workers() {
    in_every_mode(Scheduler::builder().workers(2), |scheduler| {
        let gauge = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
        for _ in 0..100 {
            let gauge = Arc::clone(&gauge);
            let job = move || {
                let [running, peak] = &*gauge;
                peak.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                wait_until(|| peak.load(SeqCst) >= 2);
                // Time for a third to come in.
                thread::sleep(us(300));
                running.fetch_sub(1, SeqCst);
            };
            scheduler.schedule(job).unwrap();
        }
        scheduler.shutdown(Shutdown::Drain);
        assert_eq!(gauge[1].load(SeqCst), 2);
    });
}

#[test]
fn a_backlog_longer_than_the_ready_queue_runs_in_order() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (busy, (ran, runs)) = (occupy_worker(&scheduler), mpsc::channel());
        for number in 0..scaled(10_000) {
            scheduler.schedule(sending(&ran, number)).unwrap();
        }
        drop(busy);
        assert!(runs.iter().take(scaled(10_000)).eq(0..scaled(10_000)));
    });
}

#[test]
fn a_backlog_that_is_mostly_cancelled_runs_the_rest_in_order() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (busy, (ran, runs)) = (occupy_worker(&scheduler), mpsc::channel());
        let (now, numbers) = (Instant::now(), 0..scaled(10_000));
        let schedule = |number| scheduler.schedule_at(now, sending(&ran, number)).unwrap();
        let timers = Vec::from_iter(numbers.clone().map(schedule));
        let_it_dispatch(&scheduler);
        for nine in timers.chunks(10).map(|ten| &ten[1..]) {
            assert!(nine.iter().all(|timer| timer.cancel()));
        }
        let_it_dispatch(&scheduler);
        drop((busy, ran));
        assert!(runs.iter().eq(numbers.step_by(10)));
    });
}

#[test]
fn a_tolerance_gathers_nearby_deadlines() {
    in_every_mode(Scheduler::builder().tolerance(ms(40)), |scheduler| {
        let (start, (ran, runs)) = (Instant::now() + ms(20), mpsc::channel());
        for deadline in (0..40).map(|offset| start + ms(offset)) {
            let ran = ran.clone();
            let job = move || ran.send(deadline.elapsed()).unwrap();
            scheduler.schedule_at(deadline, job).unwrap();
        }
        // A busy machine only adds to this. A thread that wakes for another reason runs the jobs
        // that are due, but that happens seldom, and finds few that are so recent.
        let held_back = runs.iter().take(40).filter(|&late| late >= ms(4));
        assert!(held_back.count() >= 20);
    });
}

#[test]
fn only_the_workers_run_jobs_when_the_dispatcher_is_dedicated() {
    let _watchdog = watchdog();
    let scheduler = Scheduler::builder()
        .worker_threads(ThreadConfig::new().name("hands"))
        .dedicated_dispatcher(ThreadConfig::new().name("clock"));
    let (scheduler, (ran, runs)) = (scheduler.build().unwrap(), mpsc::channel());
    for _ in 0..20 {
        let ran = ran.clone();
        let job = move || ran.send(thread::current()).unwrap();
        scheduler.schedule_after(us(100), job).unwrap();
        assert_eq!(runs.recv().unwrap().name(), Some("hands"));
    }
}

#[test]
fn braces_in_a_thread_name_become_its_number() {
    let named = ThreadConfig::new().name("pool-{}");
    in_every_mode(
        Scheduler::builder().workers(3).worker_threads(named),
        |scheduler| {
            let (all, (ran, runs)) = (Arc::new(Barrier::new(3)), mpsc::channel());
            for (all, ran) in std::iter::repeat_n((all, ran), 3) {
                let job = move || {
                    all.wait();
                    ran.send(thread::current().name().unwrap().to_owned())
                        .unwrap();
                };
                scheduler.schedule(job).unwrap();
            }
            let names = BTreeSet::from_iter(runs);
            let possible = BTreeSet::from_iter((0..=3).map(|number| format!("pool-{number}")));
            assert!(names.len() == 3 && names.is_subset(&possible), "{names:?}");
        },
    );
}

#[test]
fn a_dense_stream_runs_in_order_and_none_early() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (start, (ran, runs)) = (Instant::now(), mpsc::channel());
        for number in 0..scaled(2000) {
            let (ran, deadline) = (ran.clone(), start + us(30 * number as u64));
            let job = move || ran.send((number, Instant::now() >= deadline)).unwrap();
            scheduler.schedule_at(deadline, job).unwrap();
        }
        assert!(
            runs.iter()
                .take(scaled(2000))
                .eq((0..scaled(2000)).map(|number| (number, true)))
        );
    });
}

#[test]
fn observers_hear_of_each_run_while_they_are_attached() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let observe = || {
            let (told, heard) = mpsc::channel();
            let observer = move |late, took| told.send((late, took)).unwrap();
            (scheduler.observe(observer), heard)
        };
        let ((first, first_heard), (_second, second_heard)) = (observe(), observe());
        let overdue = Instant::now() - ms(500);
        scheduler
            .schedule_at(overdue, || thread::sleep(ms(3)))
            .unwrap();
        for heard in [&first_heard, &second_heard] {
            let (late, took) = heard.recv().unwrap();
            assert!(late >= ms(499) && took >= ms(3));
        }
        drop(first);
        scheduler.schedule_every(ms(1), |tick| tick.stop()).unwrap();
        second_heard.recv().unwrap();
        assert!(first_heard.try_recv().is_err());
        wait_until(|| scheduler.stats().pending == 0);
    });
}
