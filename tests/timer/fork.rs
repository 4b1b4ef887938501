//! A forked child has copies of its parent's objects, and shares their descriptors.

use std::sync::mpsc;

use futures_lite::future::block_on;
use hazq::timer::{ScheduleError, Scheduler, Shutdown, Timers};

use crate::common::{in_forked_child, isolated};
use crate::descriptor::readable;
use crate::{HOUR, in_every_mode, ms, occupy_worker, sending};

#[test]
fn a_child_is_refused_and_drops_the_scheduler_quietly() {
    isolated(|| {
        in_every_mode(Scheduler::builder(), |scheduler| {
            let (busy, (ran, runs)) = (occupy_worker(&scheduler), mpsc::channel());
            let timer = scheduler.schedule_after(ms(20), sending(&ran, ())).unwrap();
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
                assert!(!timer.is_pending());
                timer.cancel_and_wait();
                scheduler.shutdown(Shutdown::Drain);
            });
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
