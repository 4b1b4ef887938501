//! Several threads at once.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;

use hazq::Queue;

use crate::common::{Drops, Token, heap, isolated, watchdog};

/// Moves numbered items through `queue`, in batches of random size up to `batch`, and checks that
/// none is lost, doubled or out of its producer's order.
fn exchange(queue: &Queue<Box<(usize, usize)>>, producers: usize, consumers: usize, batch: usize) {
    const EACH: usize = 40_000;
    let producing = AtomicUsize::new(producers);
    let produce = |producer: usize| {
        let mut rng = fastrand::Rng::with_seed(producer as u64);
        let mut items = (0..EACH).map(|number| Box::new((producer, number)));
        while let Some(item) = items.next() {
            queue.push(item);
            queue.push_batch(items.by_ref().take(rng.usize(..=batch)));
        }
        producing.fetch_sub(1, SeqCst);
    };
    let consume = || {
        let mut received = Vec::new();
        loop {
            let finished = producing.load(SeqCst) == 0;
            queue.pop_batch(&mut received, batch);
            match queue.pop() {
                Some(item) => received.push(item),
                None if finished => return received,
                None => thread::yield_now(),
            }
        }
    };
    let mut all = Vec::new();
    thread::scope(|scope| {
        let consumers: Vec<_> = (0..consumers).map(|_| scope.spawn(consume)).collect();
        for producer in 0..producers {
            scope.spawn(move || produce(producer));
        }
        for consumer in consumers {
            let mut next = vec![0; producers];
            for (producer, number) in consumer.join().unwrap().into_iter().map(|item| *item) {
                assert!(number >= next[producer], "out of order");
                next[producer] = number + 1;
                all.push(producer * EACH + number);
            }
        }
    });
    all.sort_unstable();
    assert!(all.into_iter().eq(0..producers * EACH), "lost or doubled");
}

#[test]
fn nothing_is_lost_doubled_or_reordered() {
    let _watchdog = watchdog();
    for (producers, consumers) in [(1, 1), (2, 2), (8, 1), (1, 8), (8, 8)] {
        for batch in [0, 200] {
            exchange(&Queue::new(), producers, consumers, batch);
            exchange(&Queue::with_capacity(8), producers, consumers, batch);
        }
    }
}

#[test]
fn a_pop_after_an_own_push_never_finds_nothing() {
    let _watchdog = watchdog();
    // More queues than a thread has seats, so that seats change hands as well.
    for queues in [1, 40] {
        let queues: Vec<_> = (0..queues).map(|_| Queue::new()).collect();
        let work = || {
            for (number, queue) in (0..200_000).zip(queues.iter().cycle()) {
                queue.push(number);
                assert!(!queue.is_empty());
                assert!(queue.pop().is_some());
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        assert!(queues.iter().all(Queue::is_empty));
    }
}

#[test]
fn len_is_a_length_that_the_queue_really_had() {
    let _watchdog = watchdog();
    let queue = Queue::from_iter(0..10);
    thread::scope(|scope| {
        let rotate = || (0..300_000).for_each(|_| queue.push(queue.pop().unwrap()));
        let rotating = [scope.spawn(rotate), scope.spawn(rotate)];
        while !rotating.iter().all(|thread| thread.is_finished()) {
            let len = queue.len();
            assert!((8..=10).contains(&len), "{len}");
        }
    });
}

/// Runs `round` until one-time allocations are over, and then expects it to leave nothing behind.
fn assert_no_leak(rounds: usize, round: impl Fn()) {
    (0..rounds).for_each(|_| round());
    let before = heap::live_bytes();
    (0..rounds).for_each(|_| round());
    // One more thread record may be registered, if more threads overlap than did before.
    let leaked = heap::live_bytes() - before;
    assert!(leaked < 4096, "{leaked} bytes leaked");
}

#[test]
fn racing_first_pushes_and_drops_balance() {
    isolated(|| {
        assert_no_leak(500, || {
            let drops = Drops::default();
            let shared = Arc::new((Queue::new(), Barrier::new(2)));
            let pushers = [(); 2].map(|()| {
                let (shared, token) = (Arc::clone(&shared), drops.token());
                thread::spawn(move || {
                    shared.1.wait();
                    shared.0.push(token);
                })
            });
            drop(shared);
            pushers
                .into_iter()
                .for_each(|pusher| pusher.join().unwrap());
            assert_eq!(drops.count(), 2);
        });
    });
}

#[test]
fn queues_work_inside_thread_local_destructors() {
    struct AtExit(Arc<Queue<Token>>, Drops);

    impl Drop for AtExit {
        fn drop(&mut self) {
            for queue in [&self.0, &Queue::new()] {
                (0..100).for_each(|_| queue.push(self.1.token()));
                assert_eq!((0..60).filter_map(|_| queue.pop()).count(), 60);
            }
        }
    }

    thread_local! {
        static BEFORE: RefCell<Option<AtExit>> = const { RefCell::new(None) };
        static AFTER: RefCell<Option<AtExit>> = const { RefCell::new(None) };
    }

    isolated(|| {
        assert_no_leak(100, || {
            let drops = Drops::default();
            let counted = drops.clone();
            let thread = thread::spawn(move || {
                // One of the two is destroyed after hazq's own thread-locals.
                let queue = Arc::new(Queue::new());
                BEFORE.set(Some(AtExit(Arc::clone(&queue), counted.clone())));
                queue.push(counted.token());
                drop(queue.pop());
                AFTER.set(Some(AtExit(queue, counted)));
            });
            thread.join().unwrap();
            assert_eq!(drops.count(), 401);
        });
    });
}
