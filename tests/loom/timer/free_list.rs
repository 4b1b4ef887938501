//! The slab gives each slot to one thread at a time.

use std::sync::Arc;

use super::super::Depth::{Exhaustive, TwoPreemptions};
use super::super::assert_outcomes;
use super::race;
use crate::sync::thread;
use crate::timer::store::slab::Slab;
use crate::timer::store::slot::OwnedSlot;

/// Takes a slot and writes to it, which loom checks against every other access.
fn occupy(slab: &Slab<u8>) -> Option<OwnedSlot<'_, u8>> {
    let mut owned = slab.acquire().ok()?;
    owned.value(|value| assert!(std::mem::replace(value, Ok(1)).is_err()));
    Some(owned)
}

fn leave(slab: &Slab<u8>, owned: OwnedSlot<'_, u8>) {
    assert_eq!(slab.release(owned), Some(1));
}

fn index(slab: &Slab<u8>) -> Option<u32> {
    occupy(slab).map(|owned| owned.key().index())
}

#[test]
fn two_threads_grow_one_chunk() {
    assert_outcomes(Exhaustive, [(Some(2), Some(3)), (Some(3), Some(2))], || {
        let slab = Arc::new(Slab::new(4, 0));
        assert_eq!([index(&slab), index(&slab)], [Some(0), Some(1)]);
        race(&slab, index, index)
    });
}

#[test]
fn the_last_slot_passes_from_one_thread_to_the_other() {
    assert_outcomes(
        Exhaustive,
        [(true, true), (true, false), (false, true)],
        || {
            let visit = |slab: &Slab<u8>| occupy(slab).map(|owned| leave(slab, owned)).is_some();
            race(&Arc::new(Slab::new(1, 0)), visit, visit)
        },
    );
}

/// One thread is about to pop the first free slot. The other pops it and the second, and puts the
/// first back: the same head, with another successor.
#[test]
fn a_stale_pop_fails() {
    assert_outcomes(Exhaustive, [[0, 1, 2]], || {
        let slab = Arc::new(Slab::new(3, 3));
        for owned in [(); 3].map(|()| occupy(&slab).unwrap()) {
            leave(&slab, owned);
        }
        let (first, second) = race(&slab, index, |slab| {
            let (returned, kept) = (occupy(slab).unwrap(), index(slab));
            leave(slab, returned);
            kept
        });
        let mut held = [first, second, index(&slab)].map(Option::unwrap);
        assert_eq!(index(&slab), None);
        held.sort_unstable();
        held
    });
}

/// One thread frees two slots and another adopts them, so a third gets one through the header alone.
#[test]
fn an_adopted_slot_passes_to_another_thread() {
    assert_outcomes(TwoPreemptions, [0, 1, 2], || {
        let slab = Arc::new(Slab::new(2, 2));
        let both = [(); 2].map(|()| occupy(&slab).unwrap());
        let takers = [(); 2].map(|()| {
            let slab = Arc::clone(&slab);
            thread::spawn(move || index(&slab))
        });
        both.into_iter().for_each(|owned| leave(&slab, owned));
        let taken = takers.map(|taker| taker.join().unwrap());
        assert!(taken[0].is_none() || taken[0] != taken[1]);
        taken.iter().flatten().count()
    });
}
