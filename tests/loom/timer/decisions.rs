//! Cancelling, rescheduling and running each decide a job's fate with one CAS.

use super::super::Depth::Exhaustive;
use super::super::assert_outcomes;
use super::{Rig, race};
use crate::timer::clock::NEVER;
use crate::timer::dispatch::dispatcher::{Dispatcher, Next};
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::store::key::Key;
use crate::timer::store::slot::JobKind;

#[test]
fn cancel_against_run() {
    assert_outcomes(Exhaustive, [(Some(7), None), (None, Some(7))], || {
        let rig = Rig::new(1);
        let key = rig.submit(7, 10);
        let due = rig.dispatch(&mut Dispatcher::new(0));
        let outcome = race(&rig, move |rig| rig.cancel(key), move |rig| rig.run(due));
        assert_eq!(rig.store.slab.pending().0, 0);
        outcome
    });
}

/// The taker learns of the job from the slot alone, as a shutdown's sweep does.
#[test]
fn whoever_takes_a_new_job_gets_its_value() {
    const FIRST: HeapEntry = HeapEntry {
        when: 10,
        key: Key::new(0, 0),
    };
    assert_outcomes(Exhaustive, [None, Some(7)], || {
        race(
            &Rig::new(1),
            |rig| rig.submit(7, 10),
            |rig| rig.cancel(FIRST.key),
        )
        .1
    });
    assert_outcomes(Exhaustive, [None, Some(7)], || {
        race(&Rig::new(1), |rig| rig.submit(7, 10), |rig| rig.run(FIRST)).1
    });
}

#[test]
fn postpone_against_run() {
    assert_outcomes(Exhaustive, [(true, None), (false, Some(7))], || {
        let (rig, mut dispatcher) = (Rig::new(1), Dispatcher::new(0));
        let key = rig.submit(7, 10);
        let due = rig.dispatch(&mut dispatcher);
        let postpone = move |rig: &Rig| rig.store.reschedule(key, 20);
        let (postponed, ran) = race(&rig, postpone, move |rig| rig.run(due));
        let next = if postponed { 20 } else { NEVER };
        assert_eq!(rig.look(&mut dispatcher, 10), Next::At(next));
        (postponed, ran)
    });
}

#[test]
fn a_stale_handle_against_the_slots_next_job() {
    assert_outcomes(Exhaustive, [Some(8)], || {
        let rig = Rig::new(1);
        let stale = rig.submit(7, 10);
        let replace = move |rig: &Rig| {
            assert_eq!(rig.cancel(stale), Some(7));
            rig.submit(8, 10)
        };
        let (key, _) = race(&rig, replace, move |rig| rig.store.reschedule(stale, 20));
        rig.run(HeapEntry { when: 10, key })
    });
}

fn due_periodic_job(rig: &Rig, dispatcher: &mut Dispatcher) -> HeapEntry {
    let mut owned = rig.store.slab.acquire().unwrap();
    owned.fill(0);
    rig.store.submit(owned, 10, JobKind::Periodic);
    rig.dispatch(dispatcher)
}

/// Runs one tick of a periodic job against `meddle`. Returns what that gave, the value if the
/// worker was left to remove it, and the job's next deadline.
fn tick_against<R: 'static>(meddle: fn(&Rig, Key) -> R) -> (R, Option<u8>, u64) {
    let (rig, mut dispatcher) = (Rig::new(1), Dispatcher::new(0));
    let due = due_periodic_job(&rig, &mut dispatcher);
    let tick = move |rig: &Rig| {
        let (mut owned, _) = rig.store.claim(due)?;
        owned.value(|ticks| *ticks = Ok(1));
        rig.store
            .resume(owned, 20)
            .err()
            .map(|owned| rig.store.vacate(owned))
    };
    let (meddled, removed) = race(&rig, move |rig| meddle(rig, due.key), tick);
    let Next::At(next) = rig.look(&mut dispatcher, 10) else {
        panic!("the tick came round again");
    };
    (meddled, removed, next)
}

#[test]
fn cancel_against_a_tick() {
    let before_during_after = [(Some(0), None), (None, Some(1)), (Some(1), None)];
    let legal = before_during_after.map(|(canceller, worker)| (canceller, worker, NEVER));
    assert_outcomes(Exhaustive, legal, || tick_against(Rig::cancel));
}

#[test]
fn reschedule_against_a_tick() {
    assert_outcomes(Exhaustive, [(true, None, 15)], || {
        tick_against(|rig, key| rig.store.reschedule(key, 15))
    });
}

/// The job comes back to the very state that the canceller first read, with another value.
#[test]
fn cancel_against_a_tick_that_changes_no_deadline() {
    assert_outcomes(Exhaustive, [None, Some(0), Some(1)], || {
        let rig = Rig::new(1);
        let due = due_periodic_job(&rig, &mut Dispatcher::new(0));
        let tick = move |rig: &Rig| {
            if let Some((mut owned, _)) = rig.store.claim(due) {
                owned.value(|ticks| *ticks = Ok(1));
                let _ = owned.resume(due.when);
                rig.store.slab.slot(0).unlist();
            }
        };
        race(&rig, move |rig| rig.cancel(due.key), tick).0
    });
}
