//! Limits and bad input.

use std::cell::Cell;
use std::error::Error;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use hazq::timer::{
    MAX_CAPACITY, Periodic, ScheduleError, Scheduler, Shutdown, Ticker, Timer, Timers,
};

use crate::{HOUR, in_every_mode, ms, occupy_worker, scaled, sending, wait_until};

#[test]
fn a_full_scheduler_hands_the_closure_back() {
    in_every_mode(
        Scheduler::builder().capacity(100).preallocate(1000),
        |scheduler| {
            for _ in 0..100 {
                scheduler.schedule_after(HOUR, || ()).unwrap();
            }
            let (ran, runs) = mpsc::channel();
            let Err(ScheduleError::Full(job)) = scheduler.schedule(sending(&ran, 7)) else {
                panic!("the scheduler took a job too many");
            };
            job();
            assert_eq!(runs.try_recv(), Ok(7));
            let periodic = scheduler.schedule_every(HOUR, |_| ());
            assert!(matches!(periodic, Err(ScheduleError::Full(_))));
            let stats = scheduler.stats();
            assert_eq!((stats.pending, stats.rejected), (100, 2));
        },
    );
}

#[test]
fn scheduling_gives_up_after_the_enqueue_timeout() {
    let builder = Scheduler::builder().capacity(1).enqueue_timeout(ms(20));
    in_every_mode(builder, |scheduler| {
        scheduler.schedule_after(HOUR, || ()).unwrap();
        let start = Instant::now();
        assert!(matches!(
            scheduler.schedule(|| ()),
            Err(ScheduleError::Full(_))
        ));
        assert!(start.elapsed() >= ms(20));
    });
}

/// Starts `body` and, where the system tells, returns once its thread has blocked or ended.
fn spawn_until_asleep<'scope, R: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    body: impl FnOnce() -> R + Send + 'scope,
) -> thread::ScopedJoinHandle<'scope, R> {
    let (tell, told) = mpsc::channel();
    let thread = scope.spawn(move || {
        let status = (!cfg!(miri)).then(|| fs::canonicalize("/proc/thread-self/status"));
        tell.send(status).unwrap();
        body()
    });
    if let Some(Ok(status)) = told.recv().unwrap() {
        wait_until(|| fs::read_to_string(&status).map_or(true, |text| text.contains("State:\tS")));
    }
    thread
}

#[test]
fn a_run_a_cancel_or_a_shutdown_ends_the_wait_for_room() {
    let builder = Scheduler::builder().capacity(1);
    in_every_mode(builder.enqueue_timeout(Duration::MAX), |scheduler| {
        scheduler.schedule_after(ms(5), || ()).unwrap();
        let blocker = scheduler.schedule_after(HOUR, || ()).unwrap();
        let wait_for_room = |make_room: &dyn Fn()| {
            thread::scope(|scope| {
                let waiter = spawn_until_asleep(scope, || scheduler.schedule_after(HOUR, || ()));
                make_room();
                waiter
                    .join()
                    .unwrap()
                    .map(drop)
                    .map_err(|error| error.reason())
            })
        };
        assert_eq!(wait_for_room(&|| assert!(blocker.cancel())), Ok(()));
        let refused = wait_for_room(&|| _ = scheduler.shutdown(Shutdown::Discard));
        assert_eq!(refused, Err(ScheduleError::ShutDown(())));
    });
}

#[test]
fn producers_that_outrun_a_small_scheduler_lose_nothing() {
    let builder = Scheduler::builder().capacity(4);
    in_every_mode(builder.enqueue_timeout(Duration::MAX), |scheduler| {
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    (0..scaled(1000)).for_each(|_| _ = scheduler.schedule(|| ()).unwrap())
                });
            }
        });
        scheduler.shutdown(Shutdown::Drain);
        assert_eq!(scheduler.stats().run, 3 * scaled(1000) as u64);
    });
}

#[test]
fn zeros_are_clear_errors() {
    let check = |error: io::Error, cause| {
        assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{error}");
    };
    check(Scheduler::new(0).unwrap_err(), "workers");
    check(Scheduler::new(usize::MAX).unwrap_err(), "workers");
    check(
        Scheduler::builder().capacity(0).build().unwrap_err(),
        "capacity",
    );
    check(
        Timers::<u8>::builder().capacity(0).build().unwrap_err(),
        "capacity",
    );
    check(Ticker::new(Duration::ZERO).unwrap_err(), "period");
    let scheduler = Scheduler::builder().capacity(usize::MAX).build().unwrap();
    let error = scheduler
        .schedule_every(Duration::ZERO, |_| ())
        .unwrap_err();
    assert!(matches!(error, ScheduleError::ZeroPeriod(_)));
    check(error.into(), "period");
}

#[test]
fn preallocating_past_the_limit_is_refused_unless_the_capacity_is_less() {
    let scheduler = |capacity| {
        Scheduler::builder()
            .capacity(capacity)
            .preallocate(usize::MAX)
    };
    let timers = |capacity| {
        Timers::<u8>::builder()
            .capacity(capacity)
            .preallocate(usize::MAX)
    };
    for capacity in [usize::MAX, MAX_CAPACITY + 1] {
        for built in [
            scheduler(capacity).build().map(drop),
            timers(capacity).build().map(drop),
        ] {
            let error = built.unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
            assert!(error.to_string().contains("preallocated"), "{error}");
        }
    }
    assert!(scheduler(10).build().is_ok() && timers(10).build().is_ok());
}

#[test]
fn the_error_is_an_error_for_any_closure() {
    let scheduler = Scheduler::new(1).unwrap();
    scheduler.shutdown(Shutdown::Discard);
    let error: Box<dyn Error> = scheduler.schedule(|| ()).unwrap_err().into();
    assert_eq!(
        format!("{error:?}: {error}"),
        "ShutDown(..): the scheduler has been shut down"
    );
}

#[test]
fn the_error_can_cross_threads_even_if_the_closure_is_not_sync() {
    type Outcome = Result<Timer, Box<dyn Error + Send + Sync>>;
    let ways: [fn(&Scheduler, Cell<u8>) -> Outcome; 5] = [
        |to, cell| Ok(to.schedule(move || cell.set(1))?),
        |to, cell| Ok(to.schedule_after(HOUR, move || cell.set(1))?),
        |to, cell| Ok(to.schedule_at(Instant::now(), move || cell.set(1))?),
        |to, cell| Ok(to.schedule_every(HOUR, move |_| cell.set(1))?),
        |to, cell| Ok(to.schedule_periodic(Periodic::fixed_delay(HOUR), move |_| cell.set(1))?),
    ];
    let scheduler = Scheduler::new(1).unwrap();
    scheduler.shutdown(Shutdown::Discard);
    for way in ways {
        assert!(
            way(&scheduler, Cell::new(0))
                .unwrap_err()
                .to_string()
                .contains("shut down")
        );
    }
}

#[test]
fn trying_never_waits_and_hands_back_the_very_closure() {
    let builder = Scheduler::builder()
        .capacity(1)
        .enqueue_timeout(Duration::MAX);
    in_every_mode(builder, |scheduler| {
        let (blocker, (ran, runs)) = (
            scheduler.schedule_after(HOUR, || ()).unwrap(),
            mpsc::channel(),
        );
        let mut job = sending(&ran, 7);
        while let Err(refusal) = scheduler.try_schedule_at(Instant::now(), job) {
            job = refusal.into_inner();
            assert!(blocker.cancel());
        }
        assert_eq!((runs.recv(), scheduler.stats().rejected), (Ok(7), 1));
    });
}

#[test]
fn jobs_that_have_begun_free_exactly_their_capacity_while_their_worker_is_busy() {
    in_every_mode(Scheduler::builder().capacity(10), |scheduler| {
        let first = occupy_worker(&scheduler);
        let (hold, released) = mpsc::channel::<()>();
        (0..9).for_each(|_| _ = scheduler.schedule(|| ()).unwrap());
        scheduler.schedule(move || _ = released.recv()).unwrap();
        drop(first);
        wait_until(|| scheduler.stats().pending == 0);
        let accepted = (0..20).filter(|_| scheduler.schedule_after(HOUR, || ()).is_ok());
        assert_eq!((accepted.count(), scheduler.stats().pending), (10, 10));
        drop(hold);
    });
}
