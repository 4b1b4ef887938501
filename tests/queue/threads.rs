//! Several threads at once.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;

use hazq::Queue;

use common::access::{BUSY, scaled};
use common::actor::Actor;
use common::{Drops, Token, heap, isolated, watchdog};

/// A producer's number, and the item's place in its sequence.
type Numbered = (usize, usize);
/// Boxed, so that a sanitizer sees one that is lost or doubled.
type Item = Box<Numbered>;

/// Checks what each consumer received against how many items each producer sent.
pub fn assert_each_once_and_in_order(received: &[Vec<Numbered>], sent: &[usize]) {
    for items in received {
        let mut next = vec![0; sent.len()];
        for &(producer, number) in items {
            assert!(number >= next[producer], "out of order");
            next[producer] = number + 1;
        }
    }
    let mut all = received.concat();
    all.sort();
    let expected = (sent.iter().enumerate())
        .flat_map(|(producer, &count)| (0..count).map(move |number| (producer, number)));
    assert!(all.into_iter().eq(expected), "lost or doubled");
}

/// Pushes one item, and then a batch.
type Push<End> = fn(&mut End, Item, Vec<Item>);
/// Pops a batch of up to so many, and then one item.
type Pop<End> = fn(&mut End, &mut Vec<Item>, usize) -> Option<Item>;

/// Gives each producer and consumer a thread, and moves numbered items through them, in batches of
/// random size up to `batch`.
fn exchange<P: Send, C: Send>(
    (producers, send): (Vec<P>, Push<P>),
    (consumers, receive): (Vec<C>, Pop<C>),
    batch: usize,
) {
    let sent = vec![scaled(80_000) / producers.len(); producers.len()];
    let producing = AtomicUsize::new(producers.len());
    let produce = &|producer: usize, mut end| {
        let mut rng = fastrand::Rng::with_seed(producer as u64);
        let mut items = (0..sent[producer]).map(|number| Box::new((producer, number)));
        while let Some(item) = items.next() {
            send(
                &mut end,
                item,
                items.by_ref().take(rng.usize(..=batch)).collect(),
            );
        }
        producing.fetch_sub(1, SeqCst);
    };
    let consume = &|mut end| {
        let mut received = Vec::new();
        loop {
            let finished = producing.load(SeqCst) == 0;
            match receive(&mut end, &mut received, batch) {
                Some(item) => received.push(item),
                None if finished => return received.into_iter().map(|item| *item).collect(),
                None => thread::yield_now(),
            }
        }
    };
    let received: Vec<_> = thread::scope(|scope| {
        let consumers = consumers.into_iter();
        let consumers: Vec<_> = consumers
            .map(|end| scope.spawn(move || consume(end)))
            .collect();
        for (producer, end) in producers.into_iter().enumerate() {
            scope.spawn(move || produce(producer, end));
        }
        consumers.into_iter().map(|it| it.join().unwrap()).collect()
    });
    assert_each_once_and_in_order(&received, &sent);
}

/// `exchange` between clones of `$producer` and `$consumer`, which have no trait in common.
macro_rules! exchange {
    ($ends:expr, $counts:expr, $batch:expr) => {{
        let (producer, consumer) = $ends;
        exchange(
            (vec![producer; $counts.0], |end, first, rest| {
                end.push(first);
                end.push_batch(rest);
            }),
            (vec![consumer; $counts.1], |end, out, max| {
                end.pop_batch(out, max);
                end.pop()
            }),
            $batch,
        )
    }};
}

#[test]
fn nothing_is_lost_doubled_or_reordered() {
    let _watchdog = watchdog();
    // Forty threads are more than an end has leases for.
    for counts in [(1, 1), (2, 2), (8, 1), (1, 8), (40, 40)] {
        for batch in [0, 200] {
            for new in [Queue::new, || Queue::with_capacity(8)] {
                let queue = &new();
                exchange!((queue, queue), counts, batch);
                exchange!(new().split(), counts, batch);
            }
        }
    }
}

#[test]
fn a_pop_after_an_own_push_never_finds_nothing() {
    let _watchdog = watchdog();
    // In visits that are too short for a lease, and long enough.
    for (queues, visit) in [(1, 1), (40, 1), (40, 400), (40, 5_000)] {
        let queues: Vec<_> = (0..queues).map(|_| Queue::new()).collect();
        let work = || {
            for number in 0..scaled(200_000) {
                let queue = &queues[number / visit % queues.len()];
                queue.push(number);
                assert!(!queue.is_empty());
                assert!(queue.pop().is_some());
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        assert!(queues.iter().all(Queue::is_empty));
    }
}

/// Each queue may get the address of the last, in which this thread had leases.
#[test]
fn a_lease_does_not_outlive_its_queue() {
    let _watchdog = watchdog();
    thread::scope(|scope| {
        let user = Actor::spawn(scope);
        for round in 0..100 {
            let items = round * BUSY..(round + 1) * BUSY;
            let queue = user.run(move || {
                let queue = Box::new(Queue::new());
                for item in items {
                    queue.push(item);
                    assert_eq!(queue.pop(), Some(item));
                }
                // It moves, too.
                let queue = *queue;
                queue.push(round);
                queue
            });
            assert!(queue.into_iter().eq([round]));
        }
        user.exit();
    });
}

#[test]
fn len_is_a_length_that_the_queue_really_had() {
    let _watchdog = watchdog();
    let queue = Queue::from_iter(0..10);
    thread::scope(|scope| {
        let rotate = || (0..scaled(300_000)).for_each(|_| queue.push(queue.pop().unwrap()));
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
                (0..2 * BUSY).for_each(|_| queue.push(self.1.token()));
                assert_eq!((0..BUSY).filter_map(|_| queue.pop()).count(), BUSY);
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
                for _ in 0..BUSY {
                    queue.push(counted.token());
                    drop(queue.pop());
                }
                AFTER.set(Some(AtExit(queue, counted)));
            });
            thread.join().unwrap();
            assert_eq!(drops.count(), 9 * BUSY);
        });
    });
}
