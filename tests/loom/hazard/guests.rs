//! Guests' slots and the shared retire list, without a queue around them.

use std::ptr;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Release, SeqCst};

use super::super::{Depth, assert_outcomes};
use super::{assert_race, start};
use crate::hazard::raw::{Guests, RetireList};
use crate::sync::{AtomicUsize, UnsafeCell, fence};

const OBJECT: usize = 64;

struct World {
    guests: Guests,
    /// `OBJECT`, until that is unlinked.
    source: AtomicUsize,
    object: UnsafeCell<()>,
    retired: RetireList,
}

impl World {
    fn new() -> Self {
        Self {
            guests: Guests::new(),
            source: AtomicUsize::new(OBJECT),
            object: UnsafeCell::new(()),
            retired: RetireList::with_capacity(2),
        }
    }

    /// Says whether it found the object.
    fn read(&self) -> bool {
        let mut guest = self.guests.borrow(OBJECT).unwrap();
        guest.with_notes(|notes| notes.usage.count_call(OBJECT));
        let found = self.source.load(SeqCst) == OBJECT;
        found.then(|| self.object.with(|_| ()));
        found
    }

    fn retire(&self) {
        self.source.store(0, Release);
        // SAFETY: no slot is named.
        unsafe { self.retired.add(ptr::without_provenance_mut(OBJECT), None) };
    }

    /// Says whether it freed the object.
    fn scan(&self) -> bool {
        let horizon = self.retired.horizon();
        fence(SeqCst);
        // SAFETY: the fence has followed the horizon, and readers are all guests.
        let mut unprotected = unsafe {
            self.retired
                .scan(horizon, |address| self.guests.find(address))
        };
        let claimed = unprotected.next().map(|claimed| claimed.take());
        claimed.inspect(|_| self.object.with_mut(|_| ())).is_some()
    }

    fn retire_and_scan(&self) -> bool {
        self.retire();
        self.scan()
    }
}

const EACH_OUTCOME: [(bool, bool); 4] =
    [(false, false), (false, true), (true, false), (true, true)];

#[test]
fn a_guest_lists_its_slot_against_a_scan() {
    assert_race(
        EACH_OUTCOME,
        World::new,
        World::read,
        World::retire_and_scan,
    );
}

#[test]
fn a_guest_returns_to_its_slot_against_a_scan() {
    let with_slot = || {
        let world = World::new();
        world.read();
        world
    };
    assert_race(EACH_OUTCOME, with_slot, World::read, World::retire_and_scan);
}

#[test]
fn a_scan_that_skips_an_unlisted_slot_comes_after_its_reads() {
    let read_and_unlist = |world: &World| {
        let found = world.read();
        world.guests.unlist_idle();
        found
    };
    assert_race(
        EACH_OUTCOME,
        World::new,
        read_and_unlist,
        World::retire_and_scan,
    );
}

/// Both threads write the notes beside whichever slots they get. One is held throughout.
#[test]
fn a_slot_has_one_holder_at_a_time() {
    fn visit(world: &World) -> bool {
        let guest = world.guests.borrow(OBJECT);
        let found = guest.map(|mut guest| guest.with_notes(|notes| notes.usage.count_call(OBJECT)));
        world.guests.unlist_idle();
        found.is_some()
    }
    let with_one_left = || {
        let world = World::new();
        std::mem::forget(world.guests.borrow(1));
        world
    };
    let legal = [(false, true), (true, false), (true, true)];
    assert_race(legal, with_one_left, visit, visit);
}

/// One thread retires, a second scans, and a third reads.
#[test]
fn a_scan_judges_only_what_was_unlinked_before_its_fence() {
    assert_outcomes(Depth::ThreePreemptions, EACH_OUTCOME, || {
        let world = Rc::new(World::new());
        let (retirer, scanner) = (start(&world, World::retire), start(&world, World::scan));
        let found = world.read();
        retirer.join().unwrap();
        (found, scanner.join().unwrap())
    });
}

#[test]
fn of_two_scans_one_frees() {
    let retired = || {
        let world = World::new();
        world.retire();
        world
    };
    assert_race(
        [(false, true), (true, false)],
        retired,
        World::scan,
        World::scan,
    );
}
