//! `Atomic`, whose values here have a destructor.

use std::rc::Rc;

use super::super::Depth::{OnePreemption, ThreePreemptions, TwoPreemptions};
use super::super::{assert_outcomes, explore};
use super::{Canaries, Life, World, assert_race, assert_race_to, start};
use crate::hazard::{Atomic, Domain};
use crate::sync::{in_turns, thread};

#[test]
fn load_against_store() {
    assert_race([(0, ()), (1, ())], World::new, World::load, |it| {
        it.store(1)
    });
}

/// The second store reuses the memory of object 0, if that was freed.
#[test]
fn load_against_an_address_that_comes_back() {
    let recycle = |world: &World| (1..=2).for_each(|id| world.store(id));
    let legal = [(0, ()), (1, ()), (2, ())];
    assert_race_to(ThreePreemptions, legal, World::new, World::load, recycle);
}

/// Both open a backlog. Offloaded, neither fences, and only the exchanges order the reads.
#[test]
fn swap_against_swap() {
    fn swap<const ID: usize>(world: &World) -> usize {
        let _offload = world.cell.domain().offload();
        world.swap(ID)
    }
    let legal = [(0, 1), (2, 0)];
    assert_race_to(OnePreemption, legal, World::new, swap::<1>, swap::<2>);
}

/// The writer's guard drops the old value, unless the reader has it just then.
#[test]
fn load_against_a_writers_guard() {
    let swap = |world: &World| {
        world.swap(1);
        world.canaries.life(0)
    };
    let legal = [
        (0, Life::Alive),
        (0, Life::Dropped),
        (1, Life::Alive),
        (1, Life::Dropped),
    ];
    assert_race_to(ThreePreemptions, legal, World::new, World::load, swap);
}

#[test]
fn store_against_store() {
    let mine = |world: &World| world.store(1);
    assert_race_to(ThreePreemptions, [((), ())], World::new, mine, |it| {
        it.store(2)
    });
}

#[test]
fn offloaded_store_against_reclaim() {
    let store = |world: &World| world.store_offloaded(1);
    assert_race([((), 0), ((), 1)], World::new, store, World::reclaim);
}

#[test]
fn exchange_against_exchange() {
    fn exchange<const ID: usize>(world: &World) -> Option<usize> {
        // Offloaded, since the sweeps have models of their own, and take most of the steps.
        let _offload = world.cell.domain().offload();
        let seen = world.cell.load();
        let result = (world.cell).compare_exchange(&seen, world.canaries.object(ID));
        result.ok().map(|()| world.canaries.read(&seen))
    }
    let outcomes = explore(OnePreemption, || {
        let world = Rc::new(World::new());
        let other = start(&world, exchange::<2>);
        let (ours, theirs) = (exchange::<1>(&world), other.join().unwrap());
        // Each thread's result, with the other's object called 1. The order makes no difference.
        let ours = ours.map(|seen| seen.min(1));
        (ours.min(theirs), ours.max(theirs))
    });
    assert_eq!(outcomes, [(None, Some(0)), (Some(0), Some(1))].into());
}

/// The second write begins after the guard has gone, perhaps while the first is under way.
#[test]
fn one_of_two_writes_drops_a_value_whose_guard_has_gone() {
    assert_outcomes(ThreePreemptions, [Life::Dropped], || {
        let world = Rc::new(World::new());
        let guard = world.cell.load();
        let first = start(&world, |world| world.store(1));
        drop(guard);
        world.store(2);
        first.join().unwrap();
        world.canaries.life(0)
    });
}

#[test]
fn write_against_reclaim_over_one_old_value() {
    let store = |world: &World| world.store(2);
    assert_race(
        [((), 0), ((), 1)],
        World::with_backlog,
        store,
        World::reclaim,
    );
}

#[test]
fn reclaim_against_reclaim() {
    let reclaim = World::reclaim;
    assert_race_to(
        TwoPreemptions,
        [(0, 1), (1, 0)],
        World::with_backlog,
        reclaim,
        reclaim,
    );
}

/// The cell goes, and another takes over its backlog, while a reclaim is looking at that.
#[test]
fn a_change_of_cells_against_reclaim() {
    fn replace_read<T: Send + Sync + 'static>(cell: &Atomic<T>, new: T) {
        let _reader = cell.load();
        cell.store(new);
    }
    assert_outcomes(TwoPreemptions, [0, 1], || {
        let (canaries, domain) = (Canaries::new(), Rc::new(Domain::new()));
        let cell = Atomic::new_in(canaries.object(0), &domain);
        replace_read(&cell, canaries.object(1));
        let reclaimer = start(&domain, Domain::reclaim);
        drop(cell);
        // Of another type, so that the first cell's deleter would not drop its objects.
        let cell = Atomic::new_in(Some(Box::new(canaries.object(2))), &domain);
        replace_read(&cell, None);
        let freed = reclaimer.join().unwrap();
        drop(cell);
        assert_eq!(canaries.alive(), 0);
        freed
    });
}

/// The reclaim meets a value that was added after it began, and must leave it to its guard. That
/// is in a slot that did not exist when the reclaim began.
#[test]
fn a_guarded_value_is_added_against_reclaim() {
    let replace_guarded = |world: &World| {
        let _hazards = [(); 2].map(|()| world.cell.domain().hazard());
        let guard = world.cell.load();
        world.store_offloaded(2);
        world.canaries.read(&guard)
    };
    let legal = [(1, 1), (1, 2)];
    assert_race_to(
        TwoPreemptions,
        legal,
        World::with_backlog,
        replace_guarded,
        World::reclaim,
    );
}

#[test]
fn load_against_store_against_reclaim() {
    assert_outcomes(OnePreemption, [1, 2], || {
        let world = Rc::new(World::with_backlog());
        let theirs = Rc::clone(&world);
        let register = move || {
            theirs.load();
            theirs
        };
        let reader = in_turns(|| thread::spawn_prepared(register, |world| world.load()));
        let writer = start(&world, |world| world.store_offloaded(2));
        reader.thread().unpark();
        world.reclaim();
        writer.join().unwrap();
        reader.join().unwrap()
    });
}
