//! Forced pushes, cells that are out of place, and cells that run out.

use super::race::Call::*;
use super::race::{Race, Script};

const NO_SPARE: Race = Race {
    capacity: 1,
    spares: 0,
    before: &[Push(0)],
};

fn one_spare(capacity: usize, before: Script) -> Race {
    Race {
        capacity,
        spares: 1,
        before,
    }
}

#[test]
fn a_forced_push_and_a_pop_take_different_items() {
    let extra_cells = one_spare(1, &[Push(0)]).run(&[&[Force(1)], &[Pop, Pop]]);
    assert_eq!(extra_cells, [0].into());
}

#[test]
fn a_forced_push_displaces_one_item_though_another_takes_the_room() {
    one_spare(1, &[Push(0)]).run(&[&[Force(1)], &[Pop, Push(2)]]);
}

#[test]
fn forced_pushes_that_run_out_of_cells_allocate() {
    let extra_cells = one_spare(1, &[Push(0)]).run(&[&[Force(1)], &[Force(2)]]);
    assert_eq!(extra_cells, [0, 1].into());
}

#[test]
fn two_threads_allocate_at_once() {
    assert_eq!(NO_SPARE.run(&[&[Force(1)], &[Force(2)]]), [1, 2].into());
}

#[test]
fn a_pop_finds_an_extra_cell() {
    assert_eq!(NO_SPARE.run(&[&[Force(1)], &[Pop, Pop]]), [0, 1].into());
}

#[test]
fn forced_pushes_with_a_spare_each_do_not() {
    let race = Race {
        spares: 2,
        ..one_spare(1, &[Push(0)])
    };
    assert_eq!(race.run(&[&[Force(1)], &[Force(2)]]), [0].into());
}

#[test]
fn a_push_behind_two_stalled_calls_allocates_and_is_not_refused() {
    let extra_cells = one_spare(1, &[Push(0)]).run(&[&[Pop], &[Push(1)], &[Push(2)]]);
    assert_eq!(extra_cells, [0, 1].into());
}

#[test]
fn a_pop_sends_a_cell_home_while_a_push_wants_that_slot() {
    // The second slot is left with the cell of the first, which is free and at the tail.
    let before = &[Push(0), Push(1), Force(2), Force(3), Pop];
    one_spare(2, before).run(&[&[Pop], &[Push(4)]]);
}

#[test]
fn a_pop_gets_its_own_cell_back_while_a_push_wants_a_spare() {
    one_spare(1, &[Push(0), Force(1)]).run(&[&[Pop], &[Push(2), Force(3)]]);
}
