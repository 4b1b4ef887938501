//! Each two-sided handshake with nothing around it. In a larger model, the shim's fence for one
//! pair of `SeqCst` accesses can cover for a weakness in the next.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::super::Depth::Exhaustive;
use super::super::assert_outcomes;
use super::{Rig, race};
use crate::sync::{AtomicBool, AtomicU32};
use crate::timer::clock::NEVER;
use crate::timer::store::inbox::Inbox;
use crate::timer::store::slab::Slab;
use crate::timer::store::slot::JobKind;

/// Whether each of two threads noticed the other: at least one has to.
const NOT_BOTH_BLIND: [(bool, bool); 3] = [(true, true), (true, false), (false, true)];

#[test]
fn announcing_against_setting_the_alarm() {
    assert_outcomes(Exhaustive, NOT_BOTH_BLIND, || {
        let inbox = Arc::new(Inbox::new());
        inbox.stay_awake();
        race(
            &inbox,
            |inbox| inbox.announce(10, false),
            |inbox| !inbox.set_alarm(NEVER),
        )
    });
}

/// The slot is taken with its link, or its deadline is still known afterwards.
#[test]
fn pushing_against_taking() {
    assert_outcomes(Exhaustive, NOT_BOTH_BLIND, || {
        let shared = Arc::new((Inbox::new(), AtomicU32::new(0)));
        shared.0.push(7, &AtomicU32::new(0));
        shared.0.announce(5, false);
        let push = |(inbox, link): &(Inbox, AtomicU32)| {
            inbox.push(8, link);
            inbox.announce(10, false);
        };
        let take = |(inbox, link): &(Inbox, AtomicU32)| {
            let taken = inbox.take().first == 8;
            assert!(!taken || link.load(Relaxed) == 7);
            taken
        };
        (race(&shared, push, take).1, shared.0.has_before(11))
    });
}

/// The slot's state alone meets a shutdown, since a job that reuses a listed slot is not pushed.
#[test]
fn publishing_in_a_listed_slot_against_a_sweep() {
    assert_outcomes(Exhaustive, NOT_BOTH_BLIND, || {
        let shared = Arc::new((Rig::new(1), AtomicBool::new(false)));
        shared.0.cancel(shared.0.submit(0, 10));
        let publish = |(rig, cutoff): &(Arc<Rig>, AtomicBool)| {
            let _ = rig.store.slab.acquire().unwrap().publish(10, JobKind::Once);
            cutoff.load(SeqCst)
        };
        let sweep = |(rig, cutoff): &(Arc<Rig>, AtomicBool)| {
            cutoff.store(true, SeqCst);
            rig.store.slab.slot(0).latest().is_waiting()
        };
        race(&shared, publish, sweep)
    });
}

/// A worker makes room and looks for waiters, while a submitter says that it waits and looks for
/// room.
#[test]
fn releasing_against_waiting_for_room() {
    type Shared = (Slab<()>, AtomicBool);
    assert_outcomes(Exhaustive, NOT_BOTH_BLIND, || {
        let shared = Arc::new((Slab::new(1, 1), AtomicBool::new(false)));
        let owned = shared.0.acquire().unwrap();
        let wait = |(slab, waiting): &Shared| {
            waiting.store(true, SeqCst);
            slab.acquire().is_ok()
        };
        race(&shared, wait, |(slab, waiting)| {
            slab.release(owned);
            waiting.load(SeqCst)
        })
    });
}

/// The last job ends during a shutdown. The dispatcher finds the slab empty, or is woken again.
#[test]
fn the_last_job_ending_against_a_shutdown() {
    assert_outcomes(Exhaustive, [true], || {
        let rig = Rig::new(1);
        let key = rig.submit(0, 10);
        let shut_down = |rig: &Rig| {
            rig.store.close(|| 20);
            rig.bell.take();
            rig.store.doorbell.arm();
            rig.store.slab.is_finished()
        };
        race(&rig, move |rig| rig.cancel(key), shut_down).1 || rig.bell.take()
    });
}
