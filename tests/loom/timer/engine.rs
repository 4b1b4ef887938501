//! Shutting down, and waiting for a run, with real jobs.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::super::Depth::{Exhaustive, TwoPreemptions};
use super::super::assert_outcomes;
use super::{Bell, race};
use crate::sync::UnsafeCell;
use crate::timer::clock::Clock;
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::store::job_store::JobStore;
use crate::timer::store::key::Key;
use crate::timer::store::slot::JobKind;
use crate::timer::workers::engine::Engine;
use crate::timer::workers::job::Job;
use crate::timer::workers::pool::Work;

const CUTOFF: u64 = 15;

fn engine(preallocated: u32) -> Arc<Engine> {
    let store = JobStore::new(1, preallocated, Clock::new(None), Weak::<Bell>::new());
    Arc::new(Engine::new(store, 1, Duration::ZERO, None))
}

fn submit(engine: &Engine, deadline: u64, job: Job) -> Option<Key> {
    let mut owned = engine.admit(false).ok()?;
    let key = owned.key();
    owned.fill(job);
    engine.submit(owned, deadline, JobKind::Once);
    Some(key)
}

/// How many jobs have been reported, and how many are left.
fn tally(engine: &Engine) -> (u64, u64) {
    (engine.shutdown_report().never_ran, engine.stats().pending)
}

fn shut_down(engine: &Engine) {
    engine.shut_down(|| CUTOFF);
}

/// The job is refused, or it is accepted and reported. It is never left behind.
#[test]
fn shutdown_against_submit() {
    // Growing the slab as well multiplies the schedules.
    for (preallocated, depth) in [(0, TwoPreemptions), (1, Exhaustive)] {
        assert_outcomes(depth, [(false, (0, 0)), (true, (1, 0))], move || {
            let engine = engine(preallocated);
            let late = |engine: &Engine| submit(engine, CUTOFF + 1, Job::once(|| ()));
            let accepted = race(&engine, late, shut_down).0.is_some();
            (accepted, tally(&engine))
        });
    }
}

#[test]
fn shutdown_spares_a_job_that_is_due_in_time() {
    assert_outcomes(Exhaustive, [(false, (0, 0)), (true, (0, 1))], || {
        let engine = engine(1);
        let timely = |engine: &Engine| submit(engine, CUTOFF, Job::once(|| ()));
        let accepted = race(&engine, timely, shut_down).0.is_some();
        (accepted, tally(&engine))
    });
}

#[test]
fn shutdown_against_postpone() {
    assert_outcomes(Exhaustive, [(1, 0)], || {
        let engine = engine(1);
        let key = submit(&engine, CUTOFF, Job::once(|| ())).unwrap();
        race(
            &engine,
            move |engine| engine.reschedule(key, CUTOFF + 1),
            shut_down,
        );
        tally(&engine)
    });
}

#[test]
fn shutdown_against_a_tick() {
    assert_outcomes(Exhaustive, [0, 1], || {
        let (engine, ticks) = (engine(1), Arc::new(AtomicU8::new(0)));
        let timing = crate::timer::Periodic::fixed_delay(Duration::MAX);
        let (cadence, _) = timing.start(0).unwrap();
        let counter = Arc::clone(&ticks);
        let job = Job::repeating(cadence, move |_| _ = counter.fetch_add(1, Relaxed));
        let mut owned = engine.admit(false).unwrap();
        let due = HeapEntry {
            when: 10,
            key: owned.key(),
        };
        owned.fill(job);
        engine.submit(owned, due.when, JobKind::Periodic);
        race(&engine, move |engine| engine.run(due, 0, 0), shut_down);
        let ended = engine.shutdown_report().periodic_ended;
        assert_eq!((ended, Arc::strong_count(&ticks)), (1, 1));
        ticks.load(Relaxed)
    });
}

/// If the cancel is too late and no run is to be seen, the run is over and its effects are visible.
#[test]
fn cancel_and_wait_against_run() {
    struct Effect(UnsafeCell<bool>);
    // SAFETY: loom checks each access, which is the point of the model.
    unsafe impl Sync for Effect {}

    assert_outcomes(Exhaustive, ["cancelled", "running", "over"], || {
        let (engine, effect) = (engine(1), Arc::new(Effect(UnsafeCell::new(false))));
        let target = Arc::clone(&effect);
        // SAFETY: as above.
        let job = Job::once(move || target.0.with_mut(|done| unsafe { *done = true }));
        let key = submit(&engine, 10, job).unwrap();
        let cancel = move |engine: &Engine| {
            if engine.cancel(key) {
                return "cancelled";
            } else if engine.runs_elsewhere(key) {
                return "running";
            }
            // SAFETY: as above.
            assert!(effect.0.with(|done| unsafe { *done }));
            "over"
        };
        race(&engine, cancel, move |engine| {
            engine.run(HeapEntry { when: 10, key }, 0, 0)
        })
        .0
    });
}
