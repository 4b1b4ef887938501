//! Many threads on small rings, with too few spare cells as well as enough.

use std::iter;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use hazq::ArrayQueue;

use common::watchdog;

const THREADS: usize = 4;
const EACH: usize = if cfg!(miri) { 30 } else { 10_000 };

/// A producer and its count, repeated so that a torn copy shows.
type Item = [(usize, usize); 8];

/// Checks the items that each thread got: whole, in their producer's order, and each exactly once.
fn assert_complete(got: Vec<Vec<Item>>) {
    for items in &got {
        let mut last = [None; THREADS];
        for item in items {
            let (producer, count) = item[0];
            assert_eq!(*item, [item[0]; 8]);
            assert!(last[producer].replace(count) < Some(count));
        }
    }
    let mut all: Vec<_> = got.iter().flatten().map(|item| item[0]).collect();
    all.sort_unstable();
    let sent = (0..THREADS).flat_map(|producer| (0..EACH).map(move |count| (producer, count)));
    assert!(all.into_iter().eq(sent));
}

fn on_threads<R: Send>(count: usize, body: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let body = &body;
    thread::scope(|threads| {
        let spawn = |index| threads.spawn(move || body(index));
        let running: Vec<_> = (0..count).map(spawn).collect();
        (running.into_iter().map(|thread| thread.join().unwrap())).collect()
    })
}

fn for_each_ring<T>(test: impl Fn(ArrayQueue<T>)) {
    let _watchdog = watchdog();
    for (capacity, threads) in [(1, 1), (3, 1), (3, 8), (100, 8)] {
        test(ArrayQueue::with_threads(capacity, threads));
    }
}

#[test]
fn every_item_arrives_once_and_in_order() {
    for_each_ring(|queue| {
        // Each thread takes both parts, so that none waits for one that has no core.
        let mut got = on_threads(THREADS, |producer| {
            let mut got = Vec::new();
            for count in 0..EACH {
                while queue.push([(producer, count); 8]).is_err() {
                    queue.pop_batch(&mut got, 1 + count % 5);
                }
            }
            got
        });
        got.push(queue.into_iter().collect());
        assert_complete(got);
    });
}

#[test]
fn a_forced_push_loses_nothing() {
    for_each_ring(|queue| {
        let mut got = on_threads(THREADS, |producer| {
            let mut got = Vec::new();
            for count in 0..EACH {
                got.extend(queue.force_push([(producer, count); 8]));
                got.extend(iter::from_fn(|| queue.pop()).take(count % 3 / 2));
            }
            got
        });
        got.push(queue.into_iter().collect());
        assert_complete(got);
    });
}

#[test]
fn full_and_empty_are_never_false() {
    // With one place for each thread, and one item at most from each, no call may fail.
    let _watchdog = watchdog();
    for (threads, spares) in [(2, 8), (24, 1)] {
        let queue = ArrayQueue::with_threads(threads, spares);
        on_threads(threads, |_| {
            for _ in 0..20 * EACH / threads {
                assert!(queue.push([0_u8; 512]).is_ok());
                assert!((1..=threads).contains(&queue.len()) && !queue.is_empty());
                assert!(queue.pop().is_some());
                assert!(!queue.is_full());
            }
        });
    }
}

#[test]
fn forced_pushes_keep_a_full_queue_full() {
    for_each_ring(|queue| {
        while queue.push(0).is_ok() {}
        let running = AtomicUsize::new(2);
        on_threads(3, |index| {
            if index > 0 {
                assert!((0..EACH).all(|item| queue.force_push(item).is_some()));
                running.fetch_sub(1, SeqCst);
            }
            while index == 0 && running.load(SeqCst) > 0 {
                assert_eq!((queue.len(), queue.push(0)), (queue.capacity(), Err(0)));
            }
        });
    });
}
