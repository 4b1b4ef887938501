//! Cancelling and rescheduling.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use hazq::timer::{ManualClock, Scheduler, Shutdown, Timer};

use crate::{
    HOUR, holding, in_every_mode, let_it_dispatch, ms, occupy_worker, once_set, scaled, sending,
    wait_until,
};
use common::Drops;

#[test]
fn cancel_frees_the_closure_and_the_capacity_at_once() {
    in_every_mode(Scheduler::builder().capacity(1), |scheduler| {
        let drops = Drops::default();
        for round in 1..=100 {
            let timer = scheduler
                .schedule_after(HOUR, holding(drops.token()))
                .unwrap();
            assert!(timer.is_pending() && timer.cancel());
            assert_eq!(drops.count(), round);
            assert!(!timer.is_pending() && !timer.cancel() && !timer.reschedule_after(HOUR));
        }
        let stats = scheduler.stats();
        assert_eq!((stats.pending, stats.cancelled, stats.run), (0, 100, 0));
    });
}

#[test]
fn a_job_in_the_ready_queue_can_be_cancelled_or_pushed_back() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (busy, (ran, runs)) = (occupy_worker(&scheduler), mpsc::channel());
        let [cancelled, moved, _] = ["cancelled", "moved", "kept"].map(|name| {
            let ran = ran.clone();
            scheduler
                .schedule(move || ran.send((name, Instant::now())).unwrap())
                .unwrap()
        });
        let_it_dispatch(&scheduler);
        let later = Instant::now() + ms(20);
        assert!(cancelled.cancel() && moved.reschedule(later));
        drop((busy, ran));
        let mut runs = Vec::from_iter(runs);
        runs.sort();
        assert!(matches!(runs[..], [("kept", _), ("moved", at)] if at >= later));
    });
}

#[test]
fn the_first_of_two_jobs_with_one_deadline_cancels_the_second() {
    for workers in [1, 2] {
        in_every_mode(Scheduler::builder().workers(workers), |scheduler| {
            for _ in 0..scaled(200) {
                let (second, (event, events)) =
                    (Arc::new(OnceLock::<Timer>::new()), mpsc::channel());
                let (target, tell) = (Arc::clone(&second), event.clone());
                let cancel = move || {
                    if once_set(&target).cancel() {
                        tell.send("cancelled").unwrap();
                    }
                };
                let deadline = Instant::now() + ms(1) / 10;
                scheduler.schedule_at(deadline, cancel).unwrap();
                let timer = scheduler.schedule_at(deadline, sending(&event, "ran"));
                second.set(timer.unwrap()).unwrap();
                drop(event);
                let events = Vec::from_iter(events);
                assert!(events == ["cancelled"] || workers > 1 && events == ["ran"]);
            }
        });
    }
}

#[test]
fn a_stale_handle_leaves_the_next_tenant_of_its_slot_alone() {
    let clock = ManualClock::new();
    in_every_mode(
        Scheduler::builder().capacity(1).clock(&clock),
        |scheduler| {
            let (ran, runs) = mpsc::channel();
            let stale = scheduler.schedule(sending(&ran, "old")).unwrap();
            assert_eq!(runs.recv(), Ok("old"));
            let new = scheduler
                .schedule_after(HOUR, sending(&ran, "new"))
                .unwrap();
            assert!(!stale.cancel() && !stale.cancel_and_wait());
            assert!(!stale.reschedule(clock.now()));
            clock.advance(ms(10));
            assert!(new.reschedule(clock.now()));
            assert_eq!(runs.recv(), Ok("new"));
        },
    );
}

#[test]
fn reschedule_moves_a_job_either_way() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (ran, runs) = mpsc::channel();
        let job = move || ran.send(Instant::now()).unwrap();
        let timer = scheduler.schedule_after(HOUR, job).unwrap();
        let mut promised = Instant::now();
        for delay in [HOUR * 2, ms(30), Duration::MAX, ms(5), ms(40)] {
            let now = Instant::now();
            if timer.reschedule_after(delay) {
                promised = now + delay.min(HOUR);
            }
            let_it_dispatch(&scheduler);
        }
        assert!(runs.recv().unwrap() >= promised);
        assert!(runs.recv().is_err(), "the job has run and is gone");
    });
}

#[test]
fn cancel_and_wait_outlasts_a_run_in_progress() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        for periodic in [false, true] {
            let (drops, (started, has_started)) = (Drops::default(), mpsc::channel());
            let (token, ended) = (drops.token(), Arc::new(AtomicBool::new(false)));
            let ending = Arc::clone(&ended);
            let body = move || {
                let _held = &token;
                ending.store(false, SeqCst);
                let _ = started.send(());
                thread::sleep(ms(20));
                ending.store(true, SeqCst);
            };
            let timer = match periodic {
                true => scheduler.schedule_every(ms(1), move |_| body()).unwrap(),
                false => scheduler.schedule(body).unwrap(),
            };
            has_started.recv().unwrap();
            assert_eq!(timer.cancel_and_wait(), periodic);
            assert!(ended.load(SeqCst));
            assert_eq!((drops.count(), scheduler.stats().pending), (1, 0));
        }
    });
}

#[test]
fn a_job_can_cancel_and_wait_for_itself() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (own, (answer, answers)) = (Arc::new(OnceLock::<Timer>::new()), mpsc::channel());
        let timer = Arc::clone(&own);
        let job = move |_: &_| answer.send(once_set(&timer).cancel_and_wait()).unwrap();
        own.set(scheduler.schedule_every(ms(1), job).unwrap())
            .unwrap();
        assert_eq!(Vec::from_iter(answers), [true]);
    });
}

#[test]
fn dropping_a_handle_cancels_only_on_request() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (busy, (ran, runs)) = (occupy_worker(&scheduler), mpsc::channel());
        drop(scheduler.schedule(sending(&ran, "plain")).unwrap());
        let guard = scheduler.schedule(sending(&ran, "guarded")).unwrap();
        drop((guard.cancel_on_drop(), busy, ran));
        assert_eq!(Vec::from_iter(runs), ["plain"]);
    });
}

#[test]
fn a_destructor_may_use_the_scheduler_that_drops_it() {
    struct Reschedules(hazq::timer::Handle);
    impl Drop for Reschedules {
        fn drop(&mut self) {
            self.0.schedule(|| ()).unwrap();
        }
    }
    in_every_mode(Scheduler::builder().capacity(1), |scheduler| {
        let job = holding(Reschedules(scheduler.handle()));
        assert!(scheduler.schedule_after(HOUR, job).unwrap().cancel());
        wait_until(|| scheduler.stats().run == 1);
        assert_eq!(scheduler.shutdown(Shutdown::Drain).never_ran, 0);
    });
}
