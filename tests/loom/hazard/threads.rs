//! Threads that arrive and leave while others scan.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::super::{Depth, assert_outcomes};
use super::{World, assert_race, start};
use crate::hazard::Domain;
use crate::hazard::departures::Departures;
use crate::sync::{AtomicBool, UnsafeCell, thread, thread_local};

/// Both threads list a record, or one takes over the other's.
#[test]
fn registration_against_scan() {
    let fresh = || World::unregistered(1);
    assert_race([(0, ()), (1, ())], fresh, World::load, |it| it.store(1));
}

#[test]
fn two_registrations_never_share_a_record() {
    assert_outcomes(Depth::Exhaustive, [1, 2], || {
        let world = Rc::new(World::unregistered(9));
        start(&world, World::load).join().unwrap();
        let other = start(&world, |world| world.store(1));
        world.store(2);
        other.join().unwrap();
        let stats = world.cell.domain().stats();
        assert_eq!(stats.pending, 2);
        stats.records
    });
}

/// The main thread's scan takes the other's list only if that thread has gone by then.
#[test]
fn thread_exit_against_scan() {
    assert_outcomes(Depth::Exhaustive, [0, 1], || {
        let world = Rc::new(World::with_threshold(2));
        world.store(1);
        let leaver = start(&world, |world| world.store(2));
        world.store(3);
        leaver.join().unwrap();
        world.reclaim()
    });
}

/// Runs a closure as its thread exits, after the thread has given back its records.
struct LastWords(Cell<Option<Box<dyn FnOnce()>>>);

impl Drop for LastWords {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|words| words());
    }
}

fn at_exit(words: impl FnOnce() + 'static) {
    thread_local! {
        static LAST: LastWords = const { LastWords(Cell::new(None)) };
    }
    LAST.with(|last| last.0.set(Some(Box::new(words))));
}

#[test]
fn a_load_in_a_destructor_against_scan() {
    assert_outcomes(Depth::Exhaustive, [0, 1], || {
        let (world, seen) = (Rc::new(World::new()), Rc::new(Cell::new(9)));
        let (theirs, report) = (Rc::clone(&world), Rc::clone(&seen));
        let leaver = thread::spawn(move || {
            drop(theirs.cell.domain().hazard());
            at_exit(move || report.set(theirs.load()));
        });
        world.store(1);
        leaver.join().unwrap();
        seen.get()
    });
}

/// One thread's hazard outlives its lease, a second takes over the record and perhaps that very
/// slot, and a third scans. The scan must come after the first thread's use, whichever it sees.
#[test]
fn a_slot_changes_hands_against_scan() {
    assert_outcomes(Depth::ThreePreemptions, [false, true], || {
        let payload = Rc::new(UnsafeCell::new(()));
        let announced = Rc::new(AtomicBool::new(false));
        let (used, signal) = (Rc::clone(&payload), Rc::clone(&announced));
        let leaver = thread::spawn(move || {
            let mut hazard = Domain::global().hazard();
            hazard.announce(1);
            signal.store(true, Release);
            at_exit(move || {
                used.with(|_| ());
                drop(hazard);
            });
        });
        let heir = thread::spawn(|| drop(Domain::global().hazard()));
        let scanner = thread::spawn(move || {
            let mut unused = announced.load(Acquire);
            Domain::global().for_each_hazard(|key| unused &= key != 1);
            if unused {
                payload.with_mut(|_| ());
            }
            unused
        });
        leaver.join().unwrap();
        heir.join().unwrap();
        scanner.join().unwrap()
    });
}

/// `listed` stands for a retired object, which a scan takes in hand and puts back if it is guarded.
#[test]
fn one_of_two_handles_that_go_at_once_frees_what_is_left() {
    struct Garbage {
        departures: Departures,
        listed: AtomicBool,
        guarded: AtomicBool,
    }
    fn depart(it: &Garbage) -> bool {
        let mut freed = false;
        it.departures.depart(|| {
            if it.listed.load(Relaxed) && it.listed.swap(false, Relaxed) {
                freed = !it.guarded.load(Relaxed);
                it.listed.swap(!freed, Relaxed);
            }
        });
        freed
    }
    let guarded = || Garbage {
        departures: Departures::new(),
        listed: AtomicBool::new(true),
        guarded: AtomicBool::new(true),
    };
    assert_race([(true, false), (false, true)], guarded, depart, |it| {
        it.guarded.store(false, Relaxed);
        depart(it)
    });
}
