//! The guarantee of `with_capacity`: while at most so many items are queued, no call allocates and
//! `try_push` succeeds, whichever threads have used the queue. `tests/evidence` freezes them too.

#![cfg(not(hazq_no_pool))]

use std::thread;

use hazq::Queue;

use crate::allocation::Stream;
use common::access::{Access, BUSY, BUSY_HANDLE};
use common::actor::Actor;
use common::heap::calls_during;
use common::watchdog;

/// Passes about `items` through an empty queue, `backlog` at a time, and expects the guarantee.
fn pass(queue: &mut impl Access<usize>, items: usize, backlog: usize) {
    let calls = calls_during(|| {
        for _ in 0..items.div_ceil(backlog) {
            (0..backlog).for_each(|item| assert_eq!(queue.try_push(item), Ok(())));
            (0..backlog).for_each(|item| assert_eq!(queue.pop(), Some(item)));
        }
    });
    assert_eq!(calls, 0);
}

#[test]
fn busy_threads_never_allocate() {
    let _watchdog = watchdog();
    for (backlog, batch) in [(200, 1), (200, 50), (5_000, 1), (5_000, 100)] {
        let queue = || Queue::with_capacity(backlog);
        let stream = Stream {
            backlog,
            batch,
            ..Stream::DEFAULT
        };
        assert_eq!(stream.allocator_calls(&queue()), 0, "{stream:?}");
        assert_eq!(
            stream.allocator_calls(queue().split()),
            0,
            "ends, {stream:?}"
        );
    }
}

#[test]
fn only_the_calls_under_way_are_limited() {
    let _watchdog = watchdog();
    for (pairs, callers) in [(12, 24), (20, 8), (20, 2)] {
        let queue = || Queue::with_capacity_for_threads(500, callers);
        let stream = Stream {
            pairs,
            backlog: 500,
            callers,
            ..Stream::DEFAULT
        };
        assert_eq!(stream.allocator_calls(&queue()), 0, "{stream:?}");
        assert_eq!(
            stream.allocator_calls(queue().split()),
            0,
            "ends, {stream:?}"
        );
    }
}

/// What a thread does with the queue before it is heard from no more.
#[derive(Clone, Copy, Debug)]
struct Visit {
    calls: usize,
    exits: bool,
}

/// The worst that visitors can do: each stops pushing in one node, and popping in another. Each
/// keeps its clone of `queue`.
fn receive_visitors(mut queue: impl Access<usize>, capacity: usize, visit: Visit) {
    const VISITORS: usize = if cfg!(miri) { 2 } else { 40 };
    // More than a node of this queue holds.
    let traffic = (capacity / 4).clamp(128, 1_250) + 50;
    println!("capacity {capacity}, {visit:?}");
    thread::scope(|scope| {
        let mut idle = Vec::new();
        for _ in 0..VISITORS {
            let (actor, mut clone) = (Actor::spawn(scope), queue.clone());
            clone = actor.run(move || {
                pass(&mut clone, visit.calls, 1);
                clone
            });
            pass(&mut queue, traffic, capacity);
            clone = actor.run(move || {
                let poll = || (0..visit.calls).for_each(|_| assert_eq!(clone.pop(), None));
                assert_eq!(calls_during(poll), 0);
                clone
            });
            pass(&mut queue, traffic, capacity);
            idle.push((
                clone,
                if visit.exits {
                    actor.exit();
                    None
                } else {
                    Some(actor)
                },
            ));
        }
    });
}

#[test]
fn no_number_of_idle_or_departed_threads_eats_into_the_capacity() {
    let _watchdog = watchdog();
    for capacity in [1, 64, 1_024, 10_000] {
        for (calls, exits) in [(1, false), (BUSY, false), (BUSY, true)] {
            let visit = Visit { calls, exits };
            receive_visitors(&Queue::with_capacity(capacity), capacity, visit);
        }
    }
}

#[test]
fn no_number_of_idle_ends_eats_into_the_capacity() {
    let _watchdog = watchdog();
    for (capacity, threads) in [(1, 8), (64, 1), (1_024, 8), (1_024, 30)] {
        for calls in [1, BUSY_HANDLE] {
            let queue = Queue::with_capacity_for_threads(capacity, threads);
            let visit = Visit { calls, exits: true };
            receive_visitors(queue.split(), capacity, visit);
        }
    }
}

/// A producer reserves cells ahead of its pushes, and one that goes idle never fills them.
#[test]
fn producers_that_take_turns_can_fill_the_queue() {
    let _watchdog = watchdog();
    for capacity in [100, 3_000] {
        let queue = &Queue::with_capacity(capacity);
        thread::scope(|scope| {
            let producers = [(); 20].map(|()| Actor::spawn(scope));
            let mut random = fastrand::Rng::with_seed(capacity as u64);
            for producer in &producers {
                producer.run(move || pass(&mut { queue }, BUSY, 1));
            }
            for _ in 0..1_000 {
                let room = capacity - queue.len();
                let count = (1 << random.u32(..10)).min(room);
                let push = move || (0..count).all(|item| queue.try_push(item).is_ok());
                assert!(
                    random.choice(&producers).unwrap().run(push),
                    "refused with room for {room}"
                );
                if count == room {
                    (0..random.usize(1..=capacity)).for_each(|_| _ = queue.pop().unwrap());
                }
            }
        });
    }
}

/// As in an audio callback, whose thread is the host's.
#[test]
fn the_first_call_on_a_new_thread_allocates_nothing() {
    fn check<Q: Access<usize>>(mut queue: Q) {
        let calls: [fn(&mut Q, &mut Vec<usize>); 6] = [
            |queue, _| assert!(queue.pop().is_some()),
            |queue, out| assert_eq!(queue.pop_batch(out, 2), 2),
            |queue, _| queue.push(0),
            |queue, _| queue.push_batch(0..2),
            |queue, _| assert_eq!(queue.try_push(0), Ok(())),
            |queue, _| assert!(queue.len() > 0 && !queue.is_empty()),
        ];
        queue.push_batch(0..8);
        for (index, call) in calls.into_iter().enumerate() {
            let (queue, out) = (&mut queue, &mut Vec::with_capacity(2));
            let first_call = move || calls_during(|| call(queue, out));
            let made = thread::scope(|scope| scope.spawn(first_call).join().unwrap());
            assert_eq!(made, 0, "call {index}");
        }
    }
    check(&Queue::with_capacity(16));
    check(Queue::with_capacity(16).split());
}

#[test]
fn a_thread_that_keeps_many_queues_busy_never_allocates() {
    let queues = [(); 70].map(|()| Queue::with_capacity(16));
    for queue in queues.iter().cycle().take(2 * queues.len()) {
        pass(&mut { queue }, BUSY, 16);
    }
}

#[test]
fn splitting_keeps_the_capacity_whatever_came_before() {
    for capacity in [1, 100, 5_000] {
        let queue = Queue::with_capacity(capacity);
        pass(&mut &queue, BUSY, capacity);
        let mut ends = queue.split();
        pass(&mut ends, 20_000, capacity);
        for _ in 0..30 {
            let mut clone = None;
            assert_eq!(calls_during(|| clone = Some(ends.clone())), 0);
            pass(clone.as_mut().unwrap(), 4 * BUSY_HANDLE, capacity);
            pass(&mut ends, 4 * BUSY_HANDLE, capacity);
            assert_eq!(calls_during(|| drop(clone)), 0);
            pass(&mut ends, 4 * BUSY_HANDLE, capacity);
        }
    }
}

#[test]
fn past_the_capacity_try_push_hands_the_value_back_and_push_allocates() {
    fn check(mut queue: impl Access<usize>) {
        let mut accepted = 0;
        let fill = || {
            while queue.try_push(accepted).is_ok() {
                accepted += 1;
            }
            assert_eq!(queue.try_push(7), Err(7));
        };
        assert_eq!(calls_during(fill), 0);
        assert!(accepted >= 1_000);
        assert!(calls_during(|| queue.push_batch(accepted..2 * accepted)) > 0);
        assert!(std::iter::from_fn(|| queue.pop()).eq(0..2 * accepted));
        // The nodes that were added may be freed on the way.
        (0..20_000).for_each(|item| assert_eq!((queue.push(item), queue.pop()), ((), Some(item))));
        pass(&mut queue, 20_000, 1_000);
    }
    check(&Queue::with_capacity(1_000));
    check(Queue::with_capacity(1_000).split());
}

/// Its nodes then go back to the pool in another order than they came out.
#[test]
#[cfg_attr(miri, ignore = "needs a million items")]
fn a_large_queue_is_partly_filled_and_drained() {
    pass(&mut &Queue::with_capacity(1_000_000), 400_000, 200_000);
}
