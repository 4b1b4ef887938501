//! A forked child has copies of its parent's objects, and shares their descriptors.

use std::sync::mpsc;

use futures_lite::future::{block_on, poll_once};
use hazq::timer::{ScheduleError, Scheduler, Shutdown, Timers};

use crate::descriptor::readable;
use crate::{HOUR, in_every_mode, ms, occupy_worker, sending};
use common::{in_forked_child, isolated};

#[test]
fn a_child_is_refused_and_drops_the_scheduler_quietly() {
    isolated(|| {
        in_every_mode(Scheduler::builder(), |scheduler| {
            let (busy, (ran, runs)) = (occupy_worker(&scheduler), mpsc::channel());
            let timer = scheduler.schedule_after(ms(20), sending(&ran, ())).unwrap();
            let mut sleep = scheduler.sleep(HOUR);
            assert!(block_on(poll_once(&mut sleep)).is_none());
            let guard = scheduler
                .schedule_after(HOUR, || ())
                .unwrap()
                .cancel_on_drop();
            let mut others = Some((sleep, guard, scheduler.observe(|_, _| ())));
            let mut scheduler = Some(scheduler);
            in_forked_child(|| {
                let scheduler = scheduler.take().unwrap();
                let refusal = scheduler.schedule(|| ()).unwrap_err();
                assert!(matches!(refusal, ScheduleError::Forked(_)));
                assert!(refusal.to_string().contains("forked"));
                assert_eq!(
                    block_on(scheduler.sleep(HOUR)),
                    Err(ScheduleError::Forked(()))
                );
                drop((others.take(), scheduler.observe(|_, _| ())));
                assert!(!timer.is_pending());
                timer.cancel_and_wait();
                scheduler.shutdown(Shutdown::Drain);
            });
            assert_eq!(scheduler.as_ref().unwrap().stats().pending, 3);
            drop(busy);
            runs.recv().unwrap();
            scheduler.unwrap().schedule(sending(&ran, ())).unwrap();
            runs.recv().unwrap();
        });
    });
}

#[test]
fn a_child_leaves_the_descriptor_of_timers_alone_and_can_make_its_own() {
    isolated(|| {
        let timers = Timers::new().unwrap();
        let entry = timers.schedule_after(HOUR, "parent").unwrap();
        assert_eq!(timers.pop_due(), None);
        in_forked_child(|| assert!(entry.reschedule_after(HOUR / 2)));
        assert!(!readable(&timers, 0));

        assert!(entry.reschedule_after(ms(100)));
        let mut timers = Some(timers);
        in_forked_child(|| drop(timers.take()));
        let timers = timers.unwrap();
        let overdue = timers.pop_due();
        in_forked_child(|| {
            entry.cancel();
            assert_eq!(timers.pop_due(), None);
            let refusal = timers.schedule_after(HOUR, "child").unwrap_err();
            assert_eq!(refusal, ScheduleError::Forked("child"));
            Timers::new()
                .unwrap()
                .schedule_after(HOUR, "child")
                .unwrap();
        });
        assert!(overdue.is_some() || readable(&timers, 10_000));
        assert_eq!(overdue.or_else(|| timers.pop_due()), Some("parent"));
    });
}

#[test]
fn a_child_has_alarms_of_its_own_for_timer_channels() {
    isolated(|| {
        let timer = hazq::channel::after(HOUR);
        let mut inherited = Some(Box::pin(timer.recv_async()));
        assert!(block_on(poll_once(inherited.as_mut().unwrap())).is_none());
        let await_one = || block_on(hazq::channel::after(ms(5)).recv_async()).unwrap();
        in_forked_child(|| {
            await_one();
            drop(inherited.take());
        });
        await_one();
    });
}
