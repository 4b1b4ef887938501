//! User code that panics.

use std::panic::resume_unwind;
use std::sync::mpsc;

use hazq::timer::{Scheduler, Shutdown};

use crate::{HOUR, holding, in_every_mode, ms, sending};
use common::{Drops, watchdog};

/// Panics without the hook's message, which the harness cannot capture from every thread.
fn fail(message: &'static str) {
    resume_unwind(Box::new(message));
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        fail("destructor");
    }
}

#[test]
fn every_kind_of_panic_is_reported_and_the_only_worker_goes_on() {
    let _watchdog = watchdog();
    let (report, reports) = mpsc::channel();
    let scheduler = Scheduler::builder()
        .panic_handler(move |payload| report.send(*payload.downcast::<&str>().unwrap()).unwrap())
        .build()
        .unwrap();
    let expect = |message| assert_eq!(reports.recv(), Ok(message));

    scheduler.schedule(|| fail("job")).unwrap();
    expect("job");
    scheduler.schedule(holding(Bomb)).unwrap();
    expect("destructor");
    assert!(
        scheduler
            .schedule_after(HOUR, holding(Bomb))
            .unwrap()
            .cancel()
    );
    expect("destructor");
    let bomb = Bomb;
    let job = move |_: &_| {
        let _held = &bomb;
        fail("tick");
    };
    scheduler.schedule_every(ms(1), job).unwrap();
    expect("tick");
    expect("destructor");

    let (ran, runs) = mpsc::channel();
    scheduler.schedule(sending(&ran, ())).unwrap();
    runs.recv().unwrap();

    let drops = Drops::default();
    scheduler.schedule_after(HOUR, holding(Bomb)).unwrap();
    scheduler
        .schedule_after(HOUR, holding(drops.token()))
        .unwrap();
    assert_eq!(scheduler.shutdown(Shutdown::Discard).never_ran, 2);
    expect("destructor");
    assert_eq!((drops.count(), scheduler.stats().panicked), (1, 6));
}

#[test]
fn a_periodic_job_that_panics_ends_and_the_others_go_on() {
    in_every_mode(Scheduler::builder(), |scheduler| {
        let (ran, runs) = mpsc::channel();
        let broken = scheduler.schedule_every(ms(1), |_| fail("tick")).unwrap();
        scheduler
            .schedule_every(ms(1), move |_| _ = ran.send(()))
            .unwrap();
        assert_eq!(runs.iter().take(10).count(), 10);
        assert!(!broken.is_pending());
        assert_eq!(scheduler.stats().panicked, 1);
    });
}

#[test]
fn a_panicking_handler_payload_or_observer_kills_no_worker() {
    let handler = Scheduler::builder().panic_handler(|payload| resume_unwind(payload));
    for builder in [Scheduler::builder(), handler] {
        in_every_mode(builder, |scheduler| {
            let _observation = scheduler.observe(|_, _| fail("observer"));
            for _ in 0..5 {
                scheduler
                    .schedule(|| resume_unwind(Box::new(Bomb)))
                    .unwrap();
            }
            scheduler.shutdown(Shutdown::Drain);
            let stats = scheduler.stats();
            assert_eq!((stats.run, stats.panicked), (5, 10));
        });
    }
}
