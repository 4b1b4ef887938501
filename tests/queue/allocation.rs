//! When a queue from `new` calls the allocator. `capacity` has the preallocated ones.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use hazq::Queue;

use common::access::{Access, scaled};
use common::heap::calls_during;
use common::watchdog;

#[test]
fn an_unused_queue_allocates_nothing() {
    let unused = || assert_eq!(Queue::<u64>::new().pop(), None);
    assert_eq!(calls_during(unused), 0);
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
#[cfg_attr(miri, ignore = "needs a million items")]
fn pairs_after_warm_up_allocate_nothing() {
    fn check(mut queue: impl Access<u64>) {
        let mut pairs = |count| {
            for number in 0..count {
                queue.push(number);
                assert_eq!(queue.pop(), Some(number));
            }
        };
        assert!(calls_during(|| pairs(100_000)) > 0);
        assert_eq!(calls_during(|| pairs(1_000_000)), 0);
    }
    check(&Queue::new());
    check(Queue::new().split());
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
#[cfg_attr(miri, ignore = "needs a million items")]
fn a_steady_queue_stops_allocating() {
    let _watchdog = watchdog();
    for pairs in [1, 2] {
        let stream = Stream {
            pairs,
            backlog: 1_000,
            items: 400_000,
            warm_up: 100_000,
            ..Stream::DEFAULT
        };
        // It needs as many nodes as preempted threads ever pin at once, which may come late. There
        // are 16 to allocate at most, so that cannot spoil every stream.
        let queue = Queue::new();
        let is_steady = |_| stream.allocator_calls(&queue) == 0;
        assert!((0..20).any(is_steady), "{stream:?}");
    }
}

/// Producers and consumers that keep a queue's length within bounds.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    pub pairs: usize,
    /// The most items that are queued at once.
    pub backlog: usize,
    pub batch: usize,
    pub items: usize,
    /// How many of the first items may allocate.
    pub warm_up: usize,
    /// The most threads that are inside a call at once.
    pub callers: usize,
}

impl Stream {
    pub const DEFAULT: Self = Self {
        pairs: 4,
        backlog: 200,
        batch: 1,
        items: scaled(100_000),
        warm_up: 0,
        callers: usize::MAX,
    };

    /// How often the threads call the allocator inside the queue's methods.
    pub fn allocator_calls<Q: Access<u64>>(self, queue: Q) -> usize {
        let Self {
            backlog,
            batch,
            items,
            ..
        } = self;
        let [admitted, popped, callers, calls] = &[const { AtomicUsize::new(0) }; 4];
        let call = &|progress: usize, call: &mut dyn FnMut()| {
            let enter = |inside| (inside < self.callers).then(|| inside + 1);
            while callers.fetch_update(SeqCst, SeqCst, enter).is_err() {
                thread::yield_now();
            }
            let made = calls_during(call);
            callers.fetch_sub(1, SeqCst);
            if progress >= self.warm_up {
                calls.fetch_add(made, SeqCst);
            }
        };
        let produce = |mut queue: Q| {
            loop {
                let first = admitted.fetch_add(batch, SeqCst);
                if first >= items {
                    return;
                }
                while first + batch > popped.load(SeqCst) + backlog {
                    thread::yield_now();
                }
                call(first, &mut || match batch {
                    1 => queue.push(0),
                    _ => queue.push_batch(0..batch as u64),
                });
            }
        };
        let consume = |mut queue: Q| {
            let mut out = Vec::with_capacity(batch);
            while popped.load(SeqCst) < items {
                call(popped.load(SeqCst), &mut || match batch {
                    1 => out.extend(queue.pop()),
                    _ => drop(queue.pop_batch(&mut out, batch)),
                });
                if out.is_empty() {
                    thread::yield_now();
                }
                popped.fetch_add(out.drain(..).count(), SeqCst);
            }
        };
        thread::scope(|scope| {
            for (index, queue) in vec![queue; 2 * self.pairs].into_iter().enumerate() {
                scope.spawn(move || {
                    if index % 2 == 0 {
                        produce(queue)
                    } else {
                        consume(queue)
                    }
                });
            }
        });
        calls.load(SeqCst)
    }
}
