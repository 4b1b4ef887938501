//! The two ways to wake a thread without a lock, each with the least possible work around it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::Depth::Exhaustive;
use super::assert_outcomes;
use super::timer::race;
use crate::sync::AtomicBool;
use crate::sys::doorbell::Doorbell;
use crate::sys::event_count::EventCount;

/// The bell has been rung before, and the thread that woke is arming it again.
#[test]
fn ringing_against_arming() {
    type Shared = (Doorbell, AtomicBool);
    assert_outcomes(
        Exhaustive,
        [(true, true), (true, false), (false, true)],
        || {
            let ring = |(doorbell, work): &Shared| {
                let mut woke = false;
                work.store(true, Relaxed);
                doorbell.ring(|| woke = true);
                woke
            };
            let arm = |(doorbell, work): &Shared| {
                doorbell.arm();
                work.load(Relaxed)
            };
            race(&Arc::default(), ring, arm)
        },
    );
}

/// A lost wake-up is a deadlock, which loom reports.
#[test]
fn notifying_against_waiting() {
    type Condition = (EventCount, AtomicBool);
    assert_outcomes(Exhaustive, [Some(())], || {
        let wait = |(event, holds): &Condition| {
            event.wait(Duration::MAX, || holds.load(SeqCst).then_some(()))
        };
        let notify = |(event, holds): &Condition| {
            holds.store(true, SeqCst);
            event.notify();
        };
        race(&Arc::default(), wait, notify).0
    });
}
