//! Threads that arrive and leave while others scan.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use super::super::{Depth, assert_outcomes};
use super::{World, assert_race, assert_race_to, start};
use crate::hazard::support::departures::Departures;
use crate::sync::{AtomicBool, in_turns, thread, thread_local};

/// Both threads list a record, or one takes over the other's.
#[test]
fn registration_against_scan() {
    let store = |world: &World| world.store(1);
    let legal = [(0, ()), (1, ())];
    assert_race_to(
        Depth::TwoPreemptions,
        legal,
        World::unregistered,
        World::load,
        store,
    );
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
    assert_outcomes(Depth::TwoPreemptions, [0, 1], || {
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

/// One thread's guard outlives its lease, a second takes over the record and perhaps that very
/// slot, and a third writes. The write must come after the first thread's use, whichever it sees.
#[test]
fn a_slot_changes_hands_against_scan() {
    assert_outcomes(Depth::OnePreemption, [()], || {
        let world = Rc::new(World::new());
        let theirs = Rc::clone(&world);
        let load = move || {
            // SAFETY: the closure below keeps the world, and drops the guard first.
            let guard = unsafe { &*Rc::as_ptr(&theirs) }.cell.load();
            at_exit(move || {
                theirs.canaries.read(&guard);
                drop(guard);
            });
        };
        let leaver = in_turns(|| thread::spawn_prepared(load, drop));
        leaver.thread().unpark();
        let heir = start(&world, |world| drop(world.cell.domain().hazard()));
        world.store(1);
        leaver.join().unwrap();
        heir.join().unwrap();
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
