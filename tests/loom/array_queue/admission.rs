//! Closing, reserving, and what a wait list relies on.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::race::Call::*;
use super::race::{Item, Race};
use crate::array_queue::{ArrayQueue, Pushed, Reserved};
use crate::models::Depth::{Exhaustive, TwoPreemptions};
use crate::models::{assert_outcomes, explore};
use crate::sync::{AtomicBool, thread};

const EMPTY: Race = Race {
    capacity: 1,
    spares: 1,
    before: &[],
};

const FULL: Race = Race {
    before: &[Push(0)],
    ..EMPTY
};

#[test]
fn a_push_is_either_refused_by_a_close_or_drained_after_it() {
    EMPTY.run(&[&[Push(1)], &[Close, Pop, Pop]]);
    FULL.run(&[&[Force(1)], &[Close, Pop, Pop]]);
}

#[test]
fn a_pop_does_not_reopen_a_full_ring() {
    FULL.run(&[&[Pop, Push(1)], &[Close]]);
}

#[test]
fn one_of_two_calls_closes() {
    EMPTY.run(&[&[Close], &[Push(1), Close]]);
}

/// Runs the two sides on a ring that `prepare` has had, and returns what each returned.
fn both<A: 'static, B>(
    capacity: usize,
    prepare: impl FnOnce(&ArrayQueue<Item>),
    theirs: impl FnOnce(&ArrayQueue<Item>) -> A + 'static,
    ours: impl FnOnce(&ArrayQueue<Item>) -> B,
) -> (A, B) {
    let ring = Arc::new(ArrayQueue::with_threads(capacity, 1));
    prepare(&ring);
    let shared = Arc::clone(&ring);
    let other = thread::spawn(move || theirs(&shared));
    let ours = ours(&ring);
    let theirs = other.join().unwrap();
    ring.raw.assert_every_cell_has_one_owner();
    (theirs, ours)
}

fn push(ring: &ArrayQueue<Item>) -> bool {
    ring.offer(&mut Item::new(0)) == Pushed::Done
}

fn reserve(ring: &ArrayQueue<Item>) -> bool {
    ring.raw.reserve() == Reserved::Done
}

fn reserve_and_push(ring: &ArrayQueue<Item>) -> bool {
    reserve(ring) && {
        assert_eq!(ring.offer_reserved(&mut Item::new(1)), Pushed::Done);
        true
    }
}

#[test]
fn the_last_room_goes_to_a_push_or_to_a_reservation() {
    for rival in [push, reserve_and_push] {
        assert_outcomes(Exhaustive, [(true, false), (false, true)], move || {
            both(1, |_| (), rival, reserve_and_push)
        });
    }
}

#[test]
fn a_push_that_is_under_way_is_counted_against_the_room() {
    assert_outcomes(Exhaustive, [(2, false), (1, true)], || {
        let push_twice = |ring: &_| u8::from(push(ring)) + u8::from(push(ring));
        both(2, |_| (), push_twice, reserve)
    });
}

#[test]
fn a_push_from_before_a_cancelled_reservation_does_not_take_the_next() {
    assert_outcomes(Exhaustive, [(true, false), (false, true)], || {
        let cancelled = |ring: &_| {
            assert!(reserve(ring));
            ring.raw.cancel_reservation();
        };
        both(1, cancelled, push, reserve_and_push)
    });
}

#[test]
fn a_reserved_push_and_an_ordinary_one_share_the_room() {
    // The ordinary one is refused while the other has pushed and not yet ended its reservation.
    assert_outcomes(
        Exhaustive,
        [(Pushed::Done, true), (Pushed::Done, false)],
        || {
            let reserved_push = |ring: &ArrayQueue<_>| ring.offer_reserved(&mut Item::new(1));
            both(2, |ring| assert!(reserve(ring)), reserved_push, push)
        },
    );
}

/// Leaves a ring of two with item 0, and the rest of its room reserved.
fn book_up(ring: &ArrayQueue<Item>) {
    assert!(push(ring) && reserve(ring));
}

/// Forces item 2 in, and returns the one that it displaced.
fn force(ring: &ArrayQueue<Item>) -> Option<u8> {
    let mut item = Item::new(2);
    assert_eq!(ring.force(&mut item), Pushed::Done);
    item.map(Item::id)
}

#[test]
fn a_forced_push_displaces_the_oldest_item_though_the_room_is_only_reserved() {
    // The reserved push is refused only while the forced one has pushed and not yet popped.
    let outcomes = [(Pushed::Done, Some(0)), (Pushed::Full, Some(0))];
    assert_outcomes(TwoPreemptions, outcomes, || {
        both(
            2,
            book_up,
            |ring| ring.offer_reserved(&mut Item::new(1)),
            force,
        )
    });
}

#[test]
fn a_forced_push_is_refused_only_if_reservations_hold_the_whole_ring() {
    assert_outcomes(Exhaustive, [((), Pushed::Done), ((), Pushed::Full)], || {
        let (book, cancel) = (
            |ring: &_| assert!(reserve(ring)),
            |ring: &ArrayQueue<_>| ring.raw.cancel_reservation(),
        );
        both(1, book, cancel, |ring| ring.force(&mut Item::new(1)))
    });
}

/// A waiter announces itself and then looks at the ring. Another thread changes the ring and then
/// looks for waiters. One of them must see the other.
#[track_caller]
fn assert_never_missed(
    prepare: fn(&ArrayQueue<Item>),
    change: fn(&ArrayQueue<Item>),
    is_ready: fn(&ArrayQueue<Item>) -> bool,
) {
    let seen = explore(Exhaustive, move || {
        let waiting = Arc::new(AtomicBool::new(false));
        let watched = Arc::clone(&waiting);
        let waker = move |ring: &_| {
            change(ring);
            watched.load(SeqCst)
        };
        both(1, prepare, waker, |ring| {
            waiting.store(true, SeqCst);
            is_ready(ring)
        })
    });
    assert_eq!(seen, [(true, true), (true, false), (false, true)].into());
}

#[test]
fn a_waiter_is_never_missed() {
    let (fill, take) = (
        |ring: &_| _ = push(ring),
        |ring: &ArrayQueue<_>| _ = ring.pop(),
    );
    assert_never_missed(|_| (), fill, |ring| ring.pop().is_some());
    assert_never_missed(fill, take, push);
    assert_never_missed(
        |_| (),
        |ring| _ = ring.raw.close(),
        |ring| ring.raw.is_closed(),
    );
    assert_never_missed(
        |ring| _ = reserve(ring),
        |ring| ring.raw.cancel_reservation(),
        |ring| ring.raw.has_room(),
    );
}
