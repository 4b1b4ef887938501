//! The three ways to shut down, and who may call them.

use std::sync::mpsc;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use hazq::timer::{ScheduleError, Scheduler, Shutdown};

use crate::{HOUR, holding, in_every_mode, ms, occupy_worker, scaled, sending, wait_until};
use common::Drops;

#[test]
fn drain_runs_each_job_at_its_time_and_ends_the_endless() {
    in_every_mode(Scheduler::builder().workers(2), |scheduler| {
        let (deadline, (ran, runs)) = (Instant::now() + ms(30), mpsc::channel());
        let job = move || ran.send(Instant::now()).unwrap();
        scheduler.schedule_at(deadline, job).unwrap();
        scheduler.schedule_after(Duration::MAX, || ()).unwrap();
        scheduler.schedule_every(HOUR, |_| ()).unwrap();
        scheduler
            .schedule_every(ms(1), |_| thread::sleep(ms(2)))
            .unwrap();
        wait_until(|| scheduler.stats().run > 0);
        let report = scheduler.shutdown(Shutdown::Drain);
        assert!(runs.try_recv().unwrap() >= deadline);
        assert_eq!((report.never_ran, report.periodic_ended), (1, 2));
        assert_eq!(scheduler.stats().pending, 0);
    });
}

#[test]
fn drain_until_includes_its_instant_and_nothing_after() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (busy, last) = (occupy_worker(&scheduler), Instant::now() + ms(20));
        let (ran, runs) = mpsc::channel();
        for (name, extra) in [("at", 0), ("after", 1)] {
            let deadline = last + Duration::from_nanos(extra);
            scheduler
                .schedule_at(deadline, sending(&ran, name))
                .unwrap();
        }
        // The worker is let go by the shutdown itself, as it drops this job.
        scheduler.schedule_after(HOUR, holding(busy)).unwrap();
        assert_eq!(scheduler.shutdown(Shutdown::DrainUntil(last)).never_ran, 2);
        assert_eq!(Vec::from_iter(runs.try_iter()), ["at"]);
    });
}

#[test]
fn dropping_runs_what_is_due_and_discards_the_rest() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (busy, (ran, runs)) = (occupy_worker(&scheduler), mpsc::channel());
        for number in 0..scaled(3000) {
            scheduler.schedule(sending(&ran, number)).unwrap();
        }
        let drops = Drops::default();
        let late = scheduler.schedule_after(HOUR, holding((busy, drops.token())));
        let handle = scheduler.handle();
        drop(scheduler);
        assert!(runs.try_iter().eq(0..scaled(3000)));
        assert_eq!(drops.count(), 1);
        assert!(!late.unwrap().cancel());
        assert!(matches!(
            handle.schedule(|| ()),
            Err(ScheduleError::ShutDown(_))
        ));
    });
}

#[test]
fn every_caller_waits_for_the_end_and_gets_the_same_report() {
    in_every_mode(Scheduler::builder().workers(3), |scheduler| {
        let drops = Drops::default();
        scheduler
            .schedule_after(ms(20), holding(drops.token()))
            .unwrap();
        for _ in 0..scaled(1000) {
            scheduler.schedule_after(Duration::MAX, || ()).unwrap();
        }
        let shut_down = || {
            assert_eq!(
                scheduler.shutdown(Shutdown::Drain).never_ran,
                scaled(1000) as u64
            );
            assert_eq!(drops.count(), 1);
        };
        thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(shut_down)));
        shut_down();
    });
}

#[test]
fn a_long_drain_ends_when_its_last_job_goes_or_a_stricter_call_comes() {
    for way in ["cancel", "postpone", "discard"] {
        in_every_mode(Scheduler::builder(), |scheduler| {
            let last = scheduler.schedule_after(HOUR, || ()).unwrap();
            let canary = scheduler.schedule_after(Duration::MAX, || ()).unwrap();
            let report = thread::scope(|scope| {
                let drain = scope.spawn(|| scheduler.shutdown(Shutdown::Drain));
                wait_until(|| !canary.is_pending());
                match way {
                    "cancel" => assert!(last.cancel()),
                    "postpone" => assert!(last.reschedule_after(Duration::MAX)),
                    _ => _ = scheduler.shutdown(Shutdown::Discard),
                }
                drain.join().unwrap()
            });
            assert_eq!(report.never_ran, if way == "cancel" { 1 } else { 2 });
        });
    }
}

#[test]
fn a_job_can_shut_its_scheduler_down() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (handle, (report, reports)) = (scheduler.handle(), mpsc::channel());
        scheduler.schedule_after(HOUR, || ()).unwrap();
        let job = move || report.send(handle.shutdown(Shutdown::Discard)).unwrap();
        scheduler.schedule(job).unwrap();
        assert_eq!(reports.recv().unwrap().never_ran, 1);
        assert!(matches!(
            scheduler.schedule(|| ()),
            Err(ScheduleError::ShutDown(_))
        ));
    });
}

#[test]
fn a_job_can_drop_its_scheduler() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (done, is_done) = mpsc::channel();
        let (handle, then) = (scheduler.handle(), sending(&done, ()));
        let job = move || {
            drop(scheduler);
            then();
        };
        handle.schedule(job).unwrap();
        is_done.recv().unwrap();
        assert_eq!(handle.shutdown(Shutdown::Drain).never_ran, 0);
    });
}

#[test]
fn an_observer_that_is_detached_in_mid_call_is_freed_although_it_holds_a_handle() {
    for from_a_job in [false, true] {
        in_every_mode(Scheduler::builder(), |scheduler| {
            let (drops, gate) = (Drops::default(), Arc::new(Barrier::new(2)));
            let captures = (scheduler.handle(), drops.token(), Arc::clone(&gate));
            let observation = scheduler.observe(move |_, _| {
                let (_handle, _token, gate) = &captures;
                gate.wait();
                gate.wait();
            });
            let handle = scheduler.handle();
            let (in_job, outside) = match from_a_job {
                true => (Some(scheduler), None),
                false => (None, Some(scheduler)),
            };
            handle.schedule(holding(in_job)).unwrap();
            gate.wait();
            drop((observation, handle));
            gate.wait();
            drop(outside);
            wait_until(|| !from_a_job || drops.count() > 0);
            assert_eq!(drops.count(), 1);
        });
    }
}
