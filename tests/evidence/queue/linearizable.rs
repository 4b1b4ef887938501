//! Real histories are linearizable.
//!
//! A sole end's calls are ordered by happens-before only. The recorder's clock is an atomic that
//! each call increments before and after, so a call that returned before another began also
//! happens before it.

use std::sync::Mutex;

use hazq::{Consumer, Producer};

use super::any_queue;
use crate::history::Event::{self, *};
use crate::history::History;
use crate::linearizable::assert_linearizable;
use crate::recorder::{Call, THREADS, record_each};
use common::access::{Access, BUSY, BUSY_HANDLE};

/// A batch is its items in order, each at some moment of the call.
fn popped_many(max: usize, events: &mut Vec<Event>, pop: impl FnOnce(&mut Vec<u32>) -> usize) {
    let mut values = Vec::new();
    let count = pop(&mut values);
    events.extend(values.into_iter().map(Popped));
    events.extend((count < max).then_some(Empty));
}

fn make(call: Call, queue: &mut impl Access<u32>, events: &mut Vec<Event>) {
    match call {
        Call::Push(value) => {
            // Odd values take the way that may not allocate, if it is open.
            if value % 2 == 0 || queue.try_push(value).is_err() {
                queue.push(value);
            }
            events.push(Pushed(value));
        }
        Call::PushMany(values) => {
            queue.push_batch(values.clone());
            events.extend(values.map(Pushed));
        }
        Call::Pop => events.push(queue.pop().map_or(Empty, Popped)),
        Call::PopMany(max) => popped_many(max, events, |values| queue.pop_batch(values, max)),
        Call::Len => events.push(Len(queue.len())),
        Call::IsEmpty => events.push(IsEmpty(queue.is_empty())),
        Call::HangUp => {}
    }
}

fn warm_up(queue: &mut impl Access<u32>, pairs: usize) {
    for _ in 0..pairs {
        queue.push(0);
        assert_eq!(queue.pop(), Some(0));
    }
}

/// Each thread first has the queue to itself for up to `warm` pushes and pops.
fn record_shared(queue: impl Access<u32>, warm: usize) -> History {
    let turn = &Mutex::new(());
    let maker = move || {
        let (mut queue, _turn) = (queue, turn.lock().unwrap());
        warm_up(&mut queue, fastrand::usize(..=warm));
        move |call, events: &mut Vec<Event>| make(call, &mut queue, events)
    };
    record_each(vec![maker; THREADS], None)
}

/// A history is too short for a lease.
#[test]
fn guests() {
    assert_linearizable(&[Popped(0), Empty], || record_shared(&any_queue(), 40));
}

/// Some threads start with leases, some get them in mid-history, and some never do.
#[test]
fn threads_that_get_leases() {
    assert_linearizable(&[Popped(0), Empty], || record_shared(&any_queue(), BUSY));
}

#[test]
fn shared_ends() {
    assert_linearizable(&[Popped(0), Empty], || {
        record_shared(any_queue().split(), BUSY_HANDLE)
    });
}

/// A thread's handle at one end, if it has one now.
struct Hand<'a, End> {
    end: Option<End>,
    /// Where an owner leaves a clone, for a thread with no handle to use briefly and drop.
    loan: Option<&'a Mutex<Option<End>>>,
    owner: bool,
}

impl<'a, End: Clone> Hand<'a, End> {
    /// Hands for so many threads, of which `owners` have `end` throughout.
    fn deal(
        end: End,
        owners: &[usize],
        threads: usize,
        loan: Option<&'a Mutex<Option<End>>>,
    ) -> Vec<Self> {
        let hand = |thread| {
            let owner = owners.contains(&thread);
            Self {
                end: owner.then(|| end.clone()),
                loan,
                owner,
            }
        };
        (0..threads).map(hand).collect()
    }

    /// Now and then lends, borrows or drops a handle first.
    fn get(&mut self) -> Option<&mut End> {
        if let Some(Ok(mut loan)) = self.loan.map(Mutex::try_lock) {
            match (self.owner, &self.end) {
                (true, _) if fastrand::u8(..16) == 0 => *loan = self.end.clone(),
                (false, None) => self.end = loan.take(),
                (false, Some(_)) if fastrand::u8(..4) == 0 => self.end = None,
                _ => {}
            }
        }
        self.end.as_mut()
    }
}

/// A thread that lacks the end for a call skips the call.
fn ends_calls(
    mut back: Hand<Producer<u32>>,
    mut front: Hand<Consumer<u32>>,
) -> impl FnMut(Call, &mut Vec<Event>) {
    move |call, events| match (call, back.get(), front.get()) {
        (Call::Push(value), Some(producer), _) => {
            producer.push(value);
            events.push(Pushed(value));
        }
        (Call::PushMany(values), Some(producer), _) => {
            producer.push_batch(values.clone());
            events.extend(values.map(Pushed));
        }
        (Call::Pop, _, Some(consumer)) => events.push(consumer.pop().map_or(Empty, Popped)),
        (Call::PopMany(max), _, Some(consumer)) => {
            popped_many(max, events, |values| consumer.pop_batch(values, max));
        }
        (Call::Len, _, Some(consumer)) => events.push(Len(consumer.len())),
        (Call::Len, Some(producer), _) => events.push(Len(producer.len())),
        (Call::IsEmpty, _, Some(consumer)) => events.push(IsEmpty(consumer.is_empty())),
        (Call::IsEmpty, Some(producer), _) => events.push(IsEmpty(producer.is_empty())),
        _ => {}
    }
}

/// `producers` and `consumers` name the threads that own a handle.
fn record_ends(producers: &[usize], consumers: &[usize], threads: usize, lending: bool) -> History {
    let mut ends = any_queue().split();
    warm_up(&mut ends, fastrand::usize(..4 * BUSY_HANDLE));
    let loans = (Mutex::new(None), Mutex::new(None));
    let backs = Hand::deal(ends.0, producers, threads, lending.then_some(&loans.0));
    let fronts = Hand::deal(ends.1, consumers, threads, lending.then_some(&loans.1));
    let hands = backs.into_iter().zip(fronts);
    record_each(
        hands
            .map(|(back, front)| || ends_calls(back, front))
            .collect(),
        None,
    )
}

#[test]
fn sole_ends_beside_sole_and_shared_ones() {
    assert_linearizable(&[Popped(0), Empty], || match fastrand::u8(..3) {
        0 => record_ends(&[0], &[1], 2, false),
        1 => record_ends(&[0], &[1, 2], 3, false),
        _ => record_ends(&[0, 1], &[2], 3, false),
    });
}

#[test]
fn ends_that_are_cloned_and_dropped_in_mid_stream() {
    assert_linearizable(&[Popped(0), Empty], || record_ends(&[0], &[1], 3, true));
}
