//! Retire lists, and scans by a thread that did not retire.

use std::rc::Rc;
use std::sync::Arc;

use super::super::{Depth, assert_outcomes, explore};
use super::{Canaries, assert_race, assert_race_to, start};
use crate::hazard::{Atomic, Domain};
use crate::sync::{in_turns, thread};

struct Lists {
    canaries: Arc<Canaries>,
    domain: Domain,
}

impl Lists {
    /// Scans only when told to, or when a thread has left garbage behind.
    fn new() -> Self {
        let domain = Domain::builder().threshold(9).build();
        domain.reclaim();
        let canaries = Canaries::new();
        Self { canaries, domain }
    }

    fn with_garbage() -> Self {
        let lists = Self::new();
        lists.retire(0);
        lists
    }

    fn retire(&self, id: usize) {
        // SAFETY: the box was never shared.
        unsafe { (self.domain).retire(Box::into_raw(Box::new(self.canaries.object(id)))) };
    }

    fn reclaim(&self) -> usize {
        self.domain.reclaim()
    }
}

impl Drop for Lists {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.reclaim();
            assert_eq!(self.canaries.alive(), 0);
        }
    }
}

/// The ring has one entry here, so the second object meets it full, half taken or empty.
#[test]
fn retire_against_reclaim() {
    let retire_twice = |lists: &Lists| (0..2).for_each(|id| lists.retire(id));
    let legal = [((), 0), ((), 1), ((), 2)];
    assert_race(legal, Lists::new, retire_twice, Lists::reclaim);
}

#[test]
fn reclaim_against_reclaim() {
    let reclaim = Lists::reclaim;
    assert_race([(0, 1), (1, 0)], Lists::with_garbage, reclaim, reclaim);
}

/// An exit never takes garbage out of sight, so the scan finds it at any moment.
#[test]
fn thread_exit_against_reclaim() {
    assert_outcomes(Depth::Exhaustive, [1], || {
        let lists = Rc::new(Lists::new());
        let theirs = Rc::clone(&lists);
        let leaver = in_turns(|| thread::spawn_prepared(move || theirs.retire(0), drop));
        leaver.thread().unpark();
        let freed = lists.reclaim();
        leaver.join().unwrap();
        freed
    });
}

/// Fails if a scan reads the slots before it takes the objects.
#[test]
fn protect_and_retire_against_reclaim() {
    let retire_protected = |lists: &Lists| {
        let object = Box::into_raw(Box::new(lists.canaries.object(1)));
        let mut hazard = lists.domain.hazard();
        hazard.publish(object);
        // SAFETY: the box was never shared. That it stays is what the model checks.
        unsafe {
            lists.domain.retire(object);
            lists.canaries.read(&*object)
        }
    };
    let legal = [(1, 1), (1, 2)];
    assert_race_to(
        Depth::ThreePreemptions,
        legal,
        Lists::with_garbage,
        retire_protected,
        Lists::reclaim,
    );
}

/// The last handle must see what the other retired. That one is offloaded, and so does not scan.
#[test]
fn the_last_of_two_handles_frees_everything() {
    assert_outcomes(Depth::TwoPreemptions, [0], || {
        let domain = Domain::builder().threshold(2).hard_cap(2).build();
        let canaries = Canaries::new();
        let (theirs, object) = (domain.clone(), Box::new(canaries.object(0)));
        let other = thread::spawn(move || {
            std::mem::forget(theirs.offload());
            // SAFETY: the box was never shared.
            unsafe { theirs.retire(Box::into_raw(object)) };
        });
        drop(domain);
        other.join().unwrap();
        canaries.alive()
    });
}

/// A value with no destructor goes through the list. If its block were freed, the second store
/// would reuse it.
#[test]
fn load_against_stores_of_plain_values() {
    let seen = explore(Depth::OnePreemption, || {
        let cell = Rc::new(Atomic::new_in(0, &Domain::new()));
        let writer = start(&cell, |cell| (1..=2).for_each(|value| cell.store(value)));
        let guard = cell.load();
        let first: u8 = *guard;
        writer.join().unwrap();
        assert_eq!(*guard, first);
        first
    });
    assert!(seen.contains(&0) && seen.contains(&2));
}
