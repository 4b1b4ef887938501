//! How much memory the queue holds.

use std::sync::Barrier;
use std::thread;

use hazq::Queue;

use crate::common::{heap, isolated};

/// The bytes that are still held after `body` has run, by what it returns or otherwise.
fn held_by<R>(body: impl FnOnce() -> R) -> usize {
    let before = heap::live_bytes();
    let _kept = body();
    (heap::live_bytes() - before).max(0) as usize
}

fn filled_by(producers: u64, each: u64) -> Queue<u64> {
    let queue = Queue::new();
    thread::scope(|scope| {
        for _ in 0..producers {
            scope.spawn(|| (0..each).for_each(|number| queue.push(number)));
        }
    });
    queue
}

#[test]
fn a_queued_word_takes_few_bytes() {
    isolated(|| {
        for (producers, each, limit) in [
            (1, 2_000, 17),
            (1, 1_000_000, 17),
            (16, 100_000, 24),
            (500, 33, 24),
        ] {
            // The first run also registers the threads.
            filled_by(producers, each);
            let bytes = held_by(|| filled_by(producers, each)) as u64;
            assert!(
                bytes <= limit * producers * each,
                "{bytes} bytes, {producers} x {each}"
            );
        }
    });
}

#[test]
fn a_queue_that_held_one_item_is_small() {
    isolated(|| {
        hazq::prepare_thread();
        let before = heap::live_bytes();
        let queue = Box::new(Queue::new());
        queue.push(1u64);
        queue.pop();
        let bytes = heap::live_bytes() - before;
        assert!(bytes < 1_024, "{bytes} bytes");
    });
}

#[test]
fn many_queues_in_turn_waste_nothing() {
    const QUEUES: usize = 2_000;
    isolated(|| {
        let in_turn = |rounds, visit: &dyn Fn(&Queue<u64>)| {
            let queues: Vec<_> = (0..QUEUES).map(|_| Queue::new()).collect();
            held_by(|| (0..rounds).for_each(|_| queues.iter().for_each(visit))) / QUEUES
        };
        for burst in [1, 5, 40] {
            let bytes = in_turn(1_000 / burst, &|queue| {
                (0..burst).for_each(|n| queue.push(n))
            });
            assert!(bytes <= 17 * 1_000, "{bytes} bytes, in bursts of {burst}");
        }
        let quiet = in_turn(1_000, &|queue| {
            queue.push(0);
            queue.pop();
        });
        assert!(quiet < 1_024, "{quiet} bytes");
    });
}

#[test]
fn memory_falls_after_a_burst_while_threads_idle() {
    const PAIRS: usize = 8;
    const EACH: u64 = 10_000_000 / PAIRS as u64;
    isolated(|| {
        let queue = Queue::new();
        let (filled, everyone) = (Barrier::new(2 * PAIRS), Barrier::new(2 * PAIRS + 1));
        let idle = || [everyone.wait(), everyone.wait()];
        let before = heap::live_bytes();
        let kept = thread::scope(|scope| {
            for _ in 0..PAIRS {
                scope.spawn(|| {
                    (0..EACH).for_each(|number| queue.push(number));
                    filled.wait();
                    idle();
                });
                scope.spawn(|| {
                    filled.wait();
                    (0..EACH).for_each(|_| assert!(queue.pop().is_some()));
                    idle();
                });
            }
            everyone.wait();
            let kept = heap::live_bytes() - before;
            everyone.wait();
            kept
        });
        assert!(kept < 1 << 20, "{kept} bytes");
    });
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
fn preallocation_stays_in_proportion_for_large_items_and_many_threads() {
    fn check<const SIZE: usize>(items: usize, threads: usize) {
        let bytes = held_by(|| Queue::<[u8; SIZE]>::with_capacity_for_threads(items, threads));
        assert!(bytes <= 4 * items * SIZE, "{bytes} bytes, items of {SIZE}");
    }
    isolated(|| {
        check::<10_000>(2_000, 8);
        check::<4_000>(10_000, 24);
    });
}
