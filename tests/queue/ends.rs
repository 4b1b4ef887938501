//! Owned ends. The other files cover what they have in common with `Queue`.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::{iter, thread};

use hazq::{Consumer, Producer, Queue};

use crate::threads::assert_each_once_and_in_order;
use common::access::{BUSY, scaled};
use common::{Drops, watchdog};

fn both_kinds<T>() -> [(Producer<T>, Consumer<T>); 2] {
    [Queue::new().split(), Queue::with_capacity(8).split()]
}

/// Pops until the producers are gone and the queue is empty.
fn drain<T>(consumer: &mut Consumer<T>) -> impl Iterator<Item = T> {
    iter::from_fn(|| {
        loop {
            let finished = consumer.is_disconnected();
            match consumer.pop() {
                None if !finished => thread::yield_now(),
                outcome => return outcome,
            }
        }
    })
}

#[test]
fn ends_ask_only_that_items_are_send() {
    fn is_handle(_: impl Clone + Send + std::fmt::Debug) {}
    struct Plain(#[expect(dead_code)] Cell<u8>);
    let (producer, consumer) = Queue::<Plain>::new().split();
    is_handle(producer);
    is_handle(consumer);
}

#[test]
fn splitting_keeps_the_items() {
    for (pushed, popped) in [(0, 0), (1, 0), (5, 5), (BUSY, 3), (10_000, 5_000)] {
        let queue = Queue::new();
        (0..pushed).for_each(|item| queue.push(item));
        (0..popped).for_each(|item| assert_eq!(queue.pop(), Some(item)));
        let (mut producer, mut consumer) = queue.split();
        assert_eq!(
            (producer.len(), consumer.len()),
            (pushed - popped, pushed - popped)
        );
        producer.push(pushed);
        assert!(iter::from_fn(|| consumer.pop()).eq(popped..=pushed));
        assert!(producer.is_empty() && consumer.is_empty());
    }
}

#[test]
fn an_end_is_disconnected_once_the_last_of_the_other_is_dropped() {
    let (producer, consumer) = Queue::<u8>::new().split();
    let second = consumer.clone();
    drop(consumer);
    assert!(!producer.is_disconnected() && !second.is_disconnected());
    drop(second);
    assert!(producer.is_disconnected() && producer.clone().is_disconnected());

    let (mut producer, mut consumer) = Queue::new().split();
    let second = producer.clone();
    producer.push('a');
    drop(producer);
    assert!(!consumer.is_disconnected() && !second.is_disconnected());
    drop(second);
    assert!(consumer.is_disconnected() && consumer.clone().is_disconnected());
    assert_eq!([consumer.pop(), consumer.pop()], [Some('a'), None]);
}

#[test]
fn items_left_behind_are_dropped_once_whichever_end_goes_last() {
    for consumer_first in [true, false] {
        for (mut producer, mut consumer) in both_kinds() {
            let drops = Drops::default();
            (0..5_000).for_each(|_| producer.push(drops.token()));
            (0..BUSY).for_each(|_| drop(consumer.pop()));
            assert_eq!(drops.count(), BUSY);
            if consumer_first {
                drop(consumer);
                producer.push(drops.token());
                drop(producer);
            } else {
                producer.push(drops.token());
                drop((producer, consumer));
            }
            assert_eq!(drops.count(), 5_001);
        }
    }
}

#[test]
fn a_consumer_that_sees_disconnection_then_finds_every_item() {
    let _watchdog = watchdog();
    for count in (0..300).chain([100_000]) {
        for (mut producer, mut consumer) in both_kinds() {
            let produce = move || (0..count).for_each(|item| producer.push(Box::new(item)));
            thread::scope(|scope| {
                scope.spawn(produce);
                assert!(drain(&mut consumer).map(|item| *item).eq(0..count));
            });
        }
    }
}

#[test]
fn ends_move_between_threads_in_mid_stream() {
    const ITEMS: usize = 100_000;
    /// Calls `step` for each item, on a new thread every so often.
    fn hop<End: Send>(end: &mut End, step: fn(&mut End, usize)) {
        for first in (0..ITEMS).step_by(1_000) {
            let steps = || (first..first + 1_000).for_each(|item| step(end, item));
            thread::scope(|scope| scope.spawn(steps).join().unwrap());
        }
    }
    let _watchdog = watchdog();
    for (mut producer, mut consumer) in both_kinds() {
        thread::scope(|scope| {
            scope.spawn(move || hop(&mut producer, |end, item| end.push(Box::new(item))));
            hop(&mut consumer, |end, item| {
                assert_eq!(drain(end).next(), Some(Box::new(item)))
            });
        });
    }
}

/// Calls `step(end, helper)` until it returns `false`. Meanwhile a helper thread is given clones,
/// one at a time, which it uses for a while and drops. So `end` keeps becoming shared, and sole.
fn with_passing_clones<End: Clone + Send>(
    mut end: End,
    step: impl Fn(&mut End, bool) -> bool + Sync,
) {
    let (lend, borrowed) = mpsc::sync_channel::<End>(0);
    let step = &step;
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut random = fastrand::Rng::with_seed(1);
            for mut clone in borrowed {
                (0..1 << random.u32(..10)).all(|_| step(&mut clone, true));
            }
        });
        let mut random = fastrand::Rng::with_seed(2);
        while (0..1 << random.u32(..12)).all(|_| step(&mut end, false)) {
            drop(lend.try_send(end.clone()));
            thread::yield_now();
        }
        drop(lend);
    });
}

#[test]
fn cloning_and_dropping_in_mid_stream_loses_nothing() {
    const OWN_ITEMS: usize = scaled(200_000);
    let _watchdog = watchdog();
    for (producer, consumer) in both_kinds() {
        // Each thread has its own counter or list, so these order nothing between them.
        let pushed = [const { AtomicUsize::new(0) }; 2];
        let popped = [const { Mutex::new(Vec::new()) }; 2];
        let push = |end: &mut Producer<_>, helper| {
            let number = pushed[usize::from(helper)].fetch_add(1, Relaxed);
            end.push(Box::new((usize::from(helper), number)));
            helper || number < OWN_ITEMS
        };
        let pop = |end: &mut Consumer<Box<_>>, helper| {
            let item = drain(end).next().map(|item| *item);
            popped[usize::from(helper)].lock().unwrap().extend(item);
            item.is_some()
        };
        thread::scope(|scope| {
            scope.spawn(|| with_passing_clones(producer, push));
            with_passing_clones(consumer, pop);
        });
        let popped = popped.map(|list| list.into_inner().unwrap());
        assert_each_once_and_in_order(&popped, &pushed.map(AtomicUsize::into_inner));
    }
}

#[test]
fn a_thousand_handles_share_one_order() {
    for (producer, consumer) in both_kinds() {
        let (mut producers, mut consumers) = (vec![producer; 1_000], vec![consumer; 1_000]);
        let (mut random, mut next) = (fastrand::Rng::with_seed(3), 0);
        while !producers.is_empty() {
            let (from, to) = (
                random.usize(..producers.len()),
                random.usize(..consumers.len()),
            );
            let items = next..next + [1, 7, BUSY][random.usize(..3)];
            items.clone().for_each(|item| producers[from].push(item));
            assert_eq!(consumers[to].len(), items.len());
            assert!(!consumers[to].is_disconnected());
            next = items.end;
            items.for_each(|item| assert_eq!(consumers[to].pop(), Some(item)));
            if random.bool() {
                producers.swap_remove(from);
                consumers.swap_remove(to);
            }
        }
    }
}

#[test]
fn a_clone_that_is_refused_leaves_the_sole_producer_in_order() {
    let mut refusals = 0;
    // After some of these, the producer has reserved the rest of the node. The clone then finds no
    // cell, and seals it.
    for (first, drains_first) in (20..32).flat_map(|first| [(first, false), (first, true)]) {
        let (mut producer, mut consumer) = Queue::new().split();
        let mut popped = Vec::new();
        (0..first).for_each(|item| producer.push(item));
        let refused = producer.clone().try_push(first).is_err();
        refusals += usize::from(refused);
        let next = first + usize::from(!refused);
        producer.push_batch([next]);
        consumer.pop_batch(&mut popped, if drains_first { 99 } else { 0 });
        producer.push(next + 1);
        consumer.pop_batch(&mut popped, 99);
        assert_eq!(popped, Vec::from_iter(0..next + 2));
    }
    assert!(refusals > 0);
}
