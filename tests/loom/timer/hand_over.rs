//! The dispatcher's role, the permits, and waiting for room.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::super::Depth::{Exhaustive, ThreePreemptions};
use super::super::assert_outcomes;
use super::{Rig, race};
use crate::sync::{AtomicU32, thread};
use crate::sys::event_count::EventCount;
use crate::timer::error::Refusal;
use crate::timer::workers::leader::{Leadership, Permits};

/// Each thread brings one errand. The role's state is how many the last round knew of.
fn errands_seen(threads: u32) -> u32 {
    let shared = Arc::new((Leadership::new(0), AtomicU32::new(0)));
    let bring = |shared: Arc<(Leadership<u32>, AtomicU32)>| {
        let (role, errands) = &*shared;
        errands.fetch_add(1, Relaxed);
        while role.lead(|seen| {
            *seen = errands.load(Relaxed);
            false
        }) {}
    };
    let others = Vec::from_iter((1..threads).map(|_| {
        let shared = Arc::clone(&shared);
        thread::spawn(move || bring(shared))
    }));
    bring(Arc::clone(&shared));
    others.into_iter().for_each(|other| other.join().unwrap());
    let mut seen = 0;
    assert!(
        !shared
            .0
            .lead(|state| std::mem::replace(&mut seen, *state) != 0)
    );
    seen
}

#[test]
fn no_errand_is_lost_while_the_role_is_taken() {
    assert_outcomes(Exhaustive, [2], || errands_seen(2));
    assert_outcomes(ThreePreemptions, [3], || errands_seen(3));
}

#[test]
fn one_permit_goes_to_one_thread() {
    assert_outcomes(Exhaustive, [(true, false), (false, true)], || {
        race(
            &Arc::new(Permits::new(1)),
            Permits::try_take,
            Permits::try_take,
        )
    });
}

/// A lost wake-up is a deadlock, which loom reports.
#[test]
fn a_wait_for_room_ends_with_a_cancel_or_a_shutdown() {
    for closing in [false, true] {
        assert_outcomes(Exhaustive, [Some(!closing)], move || {
            let shared = Arc::new((Rig::new(1), EventCount::default()));
            let key = shared.0.submit(0, 10);
            let wait = |(rig, room): &(Arc<Rig>, EventCount)| {
                room.wait(Duration::MAX, || match rig.store.admit() {
                    Err(Refusal::Full(())) => None,
                    outcome => Some(outcome.is_ok()),
                })
            };
            let make_room = move |(rig, room): &(Arc<Rig>, EventCount)| {
                match closing {
                    true => rig.store.slab.close(),
                    false => _ = rig.cancel(key),
                }
                room.notify();
            };
            race(&shared, wait, make_room).0
        });
    }
}
