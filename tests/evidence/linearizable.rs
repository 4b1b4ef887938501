//! The check that real histories are linearizable, and wrong queues that it must reject.

use std::collections::{HashSet, VecDeque};
use std::mem::discriminant;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use hazq::Queue;

use crate::history::Event::{self, *};
use crate::history::History;
use crate::recorder::{Call, Subject, record};
use common::watchdog;

/// Checks histories until there have been enough, with enough overlapping calls and every kind of
/// event `expected`.
pub fn assert_linearizable(expected: &[Event], mut record: impl FnMut() -> History) {
    let _watchdog = watchdog();
    let mut unseen: HashSet<_> = expected.iter().map(discriminant).collect();
    let (mut histories, mut overlaps) = (0, 0);
    while histories < 100 || overlaps < 20_000 || !unseen.is_empty() {
        let history = record();
        if let Err(impasse) = history.check() {
            panic!("not linearizable: {impasse}");
        }
        for step in history.threads.iter().flatten() {
            unseen.remove(&discriminant(&step.event));
        }
        histories += 1;
        overlaps += history.overlaps();
    }
    println!("{histories} histories, {overlaps} overlapping calls");
}

/// Each wrong queue below is right on one thread, and loses nothing. Only a race shows its fault.
fn assert_rejected(mut record: impl FnMut() -> History) {
    let _watchdog = watchdog();
    let caught = (0..10_000).any(|_| record().check().is_err());
    assert!(caught, "the checker accepted a wrong queue");
}

fn plain_calls(
    push: &(impl Fn(u32) -> bool + Sync),
    pop: &(impl Fn() -> Option<u32> + Sync),
) -> impl Subject {
    move |call, events: &mut Vec<Event>| match call {
        Call::Push(value) => events.push(if push(value) { Pushed(value) } else { Full }),
        Call::Pop => events.push(pop().map_or(Empty, Popped)),
        _ => {}
    }
}

#[test]
fn a_queue_that_looks_empty_behind_an_unfinished_push_is_rejected() {
    assert_rejected(|| {
        let places = Mutex::new((Vec::new(), 0));
        let push = |value| {
            let ticket = {
                let (places, _) = &mut *places.lock().unwrap();
                places.push(None);
                places.len() - 1
            };
            places.lock().unwrap().0[ticket] = Some(value);
            true
        };
        let pop = || {
            let (places, front) = &mut *places.lock().unwrap();
            (*places.get(*front)?).inspect(|_| *front += 1)
        };
        record(plain_calls(&push, &pop), None)
    });
}

#[test]
fn a_queue_that_puts_back_what_it_took_is_rejected() {
    assert_rejected(|| {
        let items = Mutex::new(VecDeque::new());
        let push = |value| {
            items.lock().unwrap().push_back(value);
            true
        };
        let pop = || {
            let mut taken = std::mem::take(&mut *items.lock().unwrap());
            let first = taken.pop_front();
            items.lock().unwrap().append(&mut taken);
            first
        };
        record(plain_calls(&push, &pop), None)
    });
}

#[test]
fn a_capacity_that_is_counted_apart_from_the_items_is_rejected() {
    const CAPACITY: usize = 2;
    assert_rejected(|| {
        let (queue, count) = (Queue::new(), AtomicUsize::new(0));
        let push = |value| {
            let one_more = |count| (count < CAPACITY).then_some(count + 1);
            let room = count.fetch_update(SeqCst, SeqCst, one_more);
            room.map(|_| queue.push(value)).is_ok()
        };
        let pop = || queue.pop().inspect(|_| _ = count.fetch_sub(1, SeqCst));
        record(plain_calls(&push, &pop), Some(CAPACITY))
    });
}
