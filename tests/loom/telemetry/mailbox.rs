//! Senders against the I/O thread: waking it, and the bound on its queue.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::models::Depth::Exhaustive;
use crate::models::assert_outcomes;
use crate::sync::{AtomicBool, AtomicUsize, thread};
use crate::sys::doorbell::Doorbell;
use crate::telemetry::mailbox::Mailbox;
use crate::telemetry::{Counter, Dropped};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sleeper {
    SawTheWork,
    SawTheWorkAndWasWoken,
    WasWoken,
    SleptThrough,
}

use Sleeper::*;

const AWAKE: [Sleeper; 3] = [SawTheWork, SawTheWorkAndWasWoken, WasWoken];

fn outcome(slept: bool, woken: bool) -> Sleeper {
    match (slept, woken) {
        (false, false) => SawTheWork,
        (false, true) => SawTheWorkAndWasWoken,
        (true, true) => WasWoken,
        (true, false) => SleptThrough,
    }
}

/// A doorbell with the weakest possible work, so that only its own fences order anything.
#[derive(Default)]
struct Door {
    bell: Doorbell,
    work: AtomicBool,
}

impl Door {
    /// Publishes work, and says whether that woke the sleeper.
    fn knock(&self) -> bool {
        let mut woke = false;
        self.work.store(true, Relaxed);
        self.bell.ring(|| woke = true);
        woke
    }

    fn may_sleep(&self) -> bool {
        self.bell.arm();
        !self.work.load(Relaxed)
    }
}

#[test]
fn ring_against_sleep() {
    assert_outcomes(Exhaustive, AWAKE, || {
        let door = Arc::new(Door::default());
        let theirs = Arc::clone(&door);
        let ringer = thread::spawn(move || theirs.knock());
        outcome(door.may_sleep(), ringer.join().unwrap())
    });
}

#[test]
fn a_late_ringer_does_not_silence_the_next_sleep() {
    assert_outcomes(Exhaustive, [true], || {
        let bell = Arc::new(Doorbell::default());
        let signals = Arc::new(AtomicUsize::new(0));
        let ring = {
            let (bell, signals) = (Arc::clone(&bell), Arc::clone(&signals));
            move || bell.ring(|| _ = signals.fetch_add(1, SeqCst))
        };
        bell.arm();
        let late = thread::spawn(ring.clone());
        // Something else ends the first sleep.
        signals.swap(0, SeqCst);
        bell.disarm();
        bell.arm();
        late.join().unwrap();
        ring();
        signals.load(SeqCst) > 0
    });
}

#[test]
fn a_ringer_that_finds_the_bell_rung_can_rely_on_it() {
    assert_outcomes(Exhaustive, [1, 2], || {
        let bell = Arc::new(Doorbell::default());
        // Outside the model, like the kernel's eventfd: it shows what has really happened.
        let signals = Arc::new(std::sync::atomic::AtomicUsize::new(0));
        bell.arm();
        let ring = {
            let signals = Arc::clone(&signals);
            move || {
                bell.ring(|| {
                    thread::yield_now();
                    signals.fetch_add(1, SeqCst);
                });
                assert!(signals.load(SeqCst) > 0);
            }
        };
        let other = thread::spawn(ring.clone());
        ring();
        other.join().unwrap();
        signals.load(SeqCst)
    });
}

#[test]
fn a_message_or_its_drop_is_never_slept_through() {
    for message in [Ok(1), Err(Dropped::TooLong)] {
        assert_outcomes(Exhaustive, AWAKE, move || {
            let mailbox = Arc::new(Mailbox::new(1, Counter::new()));
            let theirs = Arc::clone(&mailbox);
            let sender = thread::spawn(move || {
                let mut woke = false;
                assert_eq!(theirs.post(message, || woke = true), message.map(drop));
                woke
            });
            outcome(mailbox.may_sleep(0), sender.join().unwrap())
        });
    }
}

#[test]
fn of_two_messages_for_one_place_one_is_queued_and_one_counted() {
    assert_outcomes(Exhaustive, [1, 2], || {
        let mailbox = Arc::new(Mailbox::new(1, Counter::new()));
        let theirs = Arc::clone(&mailbox);
        let other = thread::spawn(move || theirs.post(Ok(2), || ()));
        let outcomes = [mailbox.post(Ok(1), || ()), other.join().unwrap()];
        let queued: usize = mailbox.queue.pop().unwrap();
        assert_eq!(outcomes[queued - 1], Ok(()));
        assert_eq!(outcomes[2 - queued], Err(Dropped::Full));
        assert_eq!((mailbox.queue.pop(), mailbox.dropped.get()), (None, 1));
        queued
    });
}
