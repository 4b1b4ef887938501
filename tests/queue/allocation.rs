//! When the queue calls the allocator, and when it must not.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use hazq::Queue;

use crate::common::heap::calls_during;
use crate::common::watchdog;

#[test]
fn an_unused_queue_allocates_nothing() {
    hazq::prepare_thread();
    let unused = || assert_eq!(Queue::<u64>::new().pop(), None);
    assert_eq!(calls_during(unused), 0);
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
fn pairs_after_warm_up_allocate_nothing() {
    let queue = Queue::new();
    let pairs = |count| {
        for number in 0..count {
            queue.push(number);
            assert_eq!(queue.pop(), Some(number));
        }
    };
    assert!(calls_during(|| pairs(100_000u64)) > 0);
    assert_eq!(calls_during(|| pairs(1_000_000)), 0);
}

/// Streams items through `queue` with a backlog of at most `backlog`. Returns how often the threads
/// called the allocator after the first `warm_up` items.
fn stream(queue: &Queue<u64>, pairs: usize, backlog: usize, batch: usize, warm_up: usize) -> usize {
    const ITEMS: usize = 400_000;
    let [admitted, popped, calls] = [const { AtomicUsize::new(0) }; 3];
    let produce = || {
        hazq::prepare_thread();
        loop {
            let first = admitted.fetch_add(batch, SeqCst);
            if first >= ITEMS {
                return;
            }
            while first + batch > popped.load(SeqCst) + backlog {
                thread::yield_now();
            }
            let made = calls_during(|| match batch {
                1 => queue.push(0),
                _ => queue.push_batch(0..batch as u64),
            });
            calls.fetch_add(if first >= warm_up { made } else { 0 }, SeqCst);
        }
    };
    let consume = || {
        hazq::prepare_thread();
        let mut out = Vec::with_capacity(batch);
        while popped.load(SeqCst) < ITEMS {
            let warm = popped.load(SeqCst) >= warm_up;
            let made = calls_during(|| match batch {
                1 => out.extend(queue.pop()),
                _ => drop(queue.pop_batch(&mut out, batch)),
            });
            calls.fetch_add(if warm { made } else { 0 }, SeqCst);
            if out.is_empty() {
                thread::yield_now();
            }
            popped.fetch_add(out.drain(..).count(), SeqCst);
        }
    };
    thread::scope(|scope| {
        (0..pairs).for_each(|_| drop((scope.spawn(produce), scope.spawn(consume))))
    });
    calls.into_inner()
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
fn a_steady_queue_stops_allocating() {
    let _watchdog = watchdog();
    for pairs in [1, 2] {
        assert_eq!(
            stream(&Queue::new(), pairs, 1_000, 1, 100_000),
            0,
            "{pairs} pairs"
        );
    }
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
fn a_preallocated_queue_never_allocates() {
    let _watchdog = watchdog();
    for (capacity, batch) in [(200, 1), (200, 50), (5_000, 1), (5_000, 100)] {
        assert_eq!(
            stream(&Queue::with_capacity(capacity), 4, capacity, batch, 0),
            0
        );
    }
    assert_eq!(
        stream(&Queue::with_capacity_for_threads(500, 24), 12, 500, 1, 0),
        0
    );
}

/// The worst that idle threads can do: each leaves its two hazards on different nodes.
#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
fn idle_threads_do_not_eat_into_the_capacity() {
    const IDLE: usize = Queue::<u64>::DEFAULT_THREADS - 1;
    let _watchdog = watchdog();
    hazq::prepare_thread();
    for capacity in [1, 64, 1_000, 100_000] {
        let queue = Queue::with_capacity(capacity);
        let fill_and_drain = || {
            for _ in 0..3_000usize.div_ceil(capacity) {
                (0..capacity).for_each(|number| queue.push(number));
                (0..capacity).for_each(|number| assert_eq!(queue.pop(), Some(number)));
            }
        };
        let (turn, end) = (Barrier::new(2), Barrier::new(IDLE + 1));
        let mut calls = 0;
        thread::scope(|scope| {
            for _ in 0..IDLE {
                scope.spawn(|| {
                    queue.push(0);
                    turn.wait();
                    turn.wait();
                    queue.pop();
                    turn.wait();
                    end.wait();
                });
                turn.wait();
                queue.pop();
                calls += calls_during(fill_and_drain);
                turn.wait();
                turn.wait();
                calls += calls_during(fill_and_drain);
            }
            end.wait();
        });
        assert_eq!(calls, 0, "capacity {capacity}");
    }
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
fn try_push_never_allocates_even_on_a_new_thread() {
    let queue = Queue::with_capacity(1_000);
    let mut accepted = 0;
    let mut fill = || {
        while queue.try_push(accepted).is_ok() {
            accepted += 1;
        }
        assert_eq!(queue.try_push(7), Err(7));
    };
    let calls = thread::scope(|scope| scope.spawn(|| calls_during(&mut fill)).join().unwrap());
    assert_eq!(calls, 0);
    assert!(accepted >= 1_000);
    queue.push(accepted);
    assert!(queue.into_iter().eq(0..=accepted));
}
