//! `Atomic`, and scans by a thread that did not retire.

use std::rc::Rc;

use super::super::{Depth, assert_outcomes};
use super::{World, assert_race, start};

#[test]
fn load_against_store() {
    assert_race([(0, ()), (1, ())], World::new, World::load, |it| {
        it.store(1)
    });
}

/// The second store reuses the memory of object 0, if that was freed.
#[test]
fn load_against_an_address_that_comes_back() {
    let recycle = |world: &World| {
        world.store(1);
        world.reclaim();
        world.store(2);
    };
    assert_race(
        [(0, ()), (1, ()), (2, ())],
        World::lazy,
        World::load,
        recycle,
    );
}

#[test]
fn swap_against_swap() {
    fn swap<const ID: usize>(world: &World) -> usize {
        world
            .canaries
            .read(&world.cell.swap(world.canaries.object(ID)))
    }
    assert_race([(0, 1), (2, 0)], World::new, swap::<1>, swap::<2>);
    // With no scan, whose fence would order the read all by itself.
    assert_race([(0, 1), (2, 0)], World::lazy, swap::<1>, swap::<2>);
}

#[test]
fn swap_against_reclaim() {
    let swap = |it: &World| it.canaries.read(&it.cell.swap(it.canaries.object(1)));
    assert_race([(0, 0), (0, 1)], World::new, swap, World::reclaim);
}

#[test]
fn exchange_against_exchange() {
    fn exchange<const ID: usize>(world: &World) -> Option<usize> {
        let seen = world.cell.load();
        let result = world
            .cell
            .compare_exchange(&seen, world.canaries.object(ID));
        result.ok().map(|()| world.canaries.read(&seen))
    }
    let legal = [
        (Some(0), None),
        (None, Some(0)),
        (Some(0), Some(1)),
        (Some(2), Some(0)),
    ];
    assert_race(legal, World::new, exchange::<1>, exchange::<2>);
}

/// The ring has one entry here, so the second store meets it full, half taken or empty.
#[test]
fn retire_against_reclaim() {
    let store_twice = |world: &World| (1..=2).for_each(|id| world.store(id));
    assert_race(
        [((), 0), ((), 1), ((), 2)],
        World::lazy,
        store_twice,
        World::reclaim,
    );
}

#[test]
fn reclaim_against_reclaim() {
    let with_garbage = || {
        let world = World::lazy();
        world.store(1);
        world
    };
    assert_race(
        [(0, 1), (1, 0)],
        with_garbage,
        World::reclaim,
        World::reclaim,
    );
}

/// Fails if a scan reads the slots before it takes the objects.
#[test]
fn load_against_store_against_reclaim() {
    let legal = [(0, 0), (0, 1), (1, 0), (1, 1)];
    assert_outcomes(Depth::ThreePreemptions, legal, || {
        let world = Rc::new(World::lazy());
        let reader = start(&world, World::load);
        let reclaimer = start(&world, World::reclaim);
        world.store(1);
        (reader.join().unwrap(), reclaimer.join().unwrap())
    });
}
