//! Submitting against a dispatcher that is going to sleep.

use std::sync::Arc;

use super::super::Depth::Exhaustive;
use super::super::assert_outcomes;
use super::{Rig, race};
use crate::timer::clock::NEVER;
use crate::timer::dispatch::dispatcher::{Dispatcher, Next};

/// A dispatcher at time zero, and the alarm with which it last went to sleep.
struct Sleeper(Dispatcher, u64);

impl Sleeper {
    fn new() -> Self {
        Self(Dispatcher::new(0), NEVER)
    }

    /// Plays one round. If that may not end in sleep, it wakes itself for another.
    fn round(mut self, rig: &Rig) -> Self {
        rig.store.doorbell.arm();
        rig.store.inbox.stay_awake();
        let Next::At(alarm) = rig.look(&mut self.0, 0) else {
            panic!("nothing is due at time zero");
        };
        if !rig.store.inbox.set_alarm(alarm) {
            crate::timer::dispatch::driver::Driver::wake(&*rig.bell);
        }
        Self(self.0, alarm)
    }

    /// Answers the bell for as long as it rings, and returns the final alarm.
    fn settle(mut self, rig: &Rig) -> u64 {
        while rig.bell.take() {
            self = self.round(rig);
        }
        self.1
    }
}

/// Races `act` against a round, and returns the alarm that the dispatcher ends up with.
fn alarm_after(rig: Arc<Rig>, sleeper: Sleeper, act: impl FnOnce(&Rig) + 'static) -> u64 {
    rig.bell.take();
    let (_, sleeper) = race(&rig, act, |rig| sleeper.round(rig));
    sleeper.settle(&rig)
}

#[test]
fn submit_against_sleep() {
    assert_outcomes(Exhaustive, [10], || {
        alarm_after(Rig::new(1), Sleeper::new(), |rig| _ = rig.submit(0, 10))
    });
}

/// The first job has rung the bell and lowered `earliest`, so the second may skip both. The first
/// is stopped, and keeps its slot, so that the alarm is the second's alone.
#[test]
fn submit_behind_an_unanswered_bell() {
    assert_outcomes(Exhaustive, [10], || {
        let rig = Rig::new(2);
        let first = rig.submit(0, 5);
        let _ = rig.store.cancel(first);
        alarm_after(rig, Sleeper::new(), |rig| _ = rig.submit(0, 10))
    });
}

#[test]
fn bring_forward_against_sleep() {
    for filed in [false, true] {
        let model = move || {
            let (rig, mut sleeper) = (Rig::new(1), Sleeper::new());
            let key = rig.submit(0, 20);
            if filed {
                sleeper = sleeper.round(&rig);
            }
            alarm_after(rig, sleeper, move |rig| {
                assert!(rig.store.reschedule(key, 10))
            })
        };
        assert_outcomes(Exhaustive, [10], model);
    }
}

/// One thread has marked the slot as listed and not pushed it yet. The other relies on that mark
/// for an even earlier deadline, and its announcement is answered too soon.
#[test]
fn a_slow_lister_announces_the_latest_deadline() {
    assert_outcomes(Exhaustive, [true], || {
        let rig = Rig::new(1);
        let key = rig.submit(0, 30);
        let sleeper = Sleeper::new().round(&rig);
        let replace = move |rig: &Rig| {
            rig.cancel(key).unwrap();
            rig.submit(0, 10);
            sleeper.round(rig)
        };
        let (_, sleeper) = race(&rig, move |rig| rig.store.reschedule(key, 20), replace);
        sleeper.1 == 10 || rig.store.inbox.has_before(11) && rig.bell.take()
    });
}

#[test]
fn two_submitters_both_reach_the_heap() {
    assert_outcomes(Exhaustive, [[Some(1), Some(2)]], || {
        let (rig, mut dispatcher) = (Rig::new(2), Dispatcher::new(0));
        race(&rig, |rig| rig.submit(2, 20), |rig| rig.submit(1, 10));
        assert!(rig.bell.take() && rig.store.inbox.has_before(11));
        [(); 2].map(|()| rig.run(rig.dispatch(&mut dispatcher)))
    });
}

/// The second job reuses a slot that the dispatcher has already taken from the inbox.
#[test]
fn a_reused_slot_does_not_jump_the_queue() {
    assert_outcomes(Exhaustive, [None, Some(1)], || {
        let rig = Rig::new(2);
        let decoy = rig.submit(0, NEVER);
        let submit = move |rig: &Rig| {
            rig.submit(1, 10);
            rig.cancel(decoy).unwrap();
            rig.submit(2, 10);
        };
        match race(&rig, submit, |rig| rig.look(&mut Dispatcher::new(0), 10)).1 {
            Next::Due(first) => rig.run(first),
            Next::At(_) | Next::Unsettled => None,
        }
    });
}
