//! How much memory the queue holds.

use std::sync::Barrier;
use std::{mem, thread};

use hazq::Queue;

use common::access::{Access, BUSY, BUSY_HANDLE};
use common::actor::Actor;
use common::{heap, isolated};

/// The bytes that are still held after `body` has run, by what it returns or otherwise.
fn held_by<R>(body: impl FnOnce() -> R) -> usize {
    let before = heap::live_bytes();
    let _kept = body();
    (heap::live_bytes() - before).max(0) as usize
}

fn filled_by(producers: u64, each: u64) -> Queue<u64> {
    let queue = Queue::new();
    thread::scope(|scope| {
        let fill = || (0..each).for_each(|number| queue.push(number));
        let threads = Vec::from_iter((0..producers).map(|_| scope.spawn(fill)));
        // Unlike the scope's end, a join waits until the thread has handed its record on.
        for thread in threads {
            thread.join().unwrap();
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
fn bursts_on_many_queues_leave_them_small() {
    isolated(|| {
        let visited = |bursts: usize| {
            let queues = Vec::from_iter((0..500).map(|_| Queue::new()));
            for queue in (0..bursts).flat_map(|_| &queues) {
                for number in 0..300_u64 {
                    queue.push(number);
                    assert_eq!(queue.pop(), Some(number));
                }
            }
            queues
        };
        let each = held_by(|| visited(5)) / 500;
        assert!(each <= 2_048, "{each} bytes");
    });
}

#[test]
fn a_queue_that_held_one_item_is_small() {
    isolated(|| {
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
    const QUEUES: usize = 1_000;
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
        assert!(quiet + size_of::<Queue<u64>>() < 1_400, "{quiet} bytes");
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

/// Pushes and pops so many items, one at a time.
fn trickle<const SIZE: usize>(queue: &mut impl Access<[u8; SIZE]>, items: usize) {
    for _ in 0..items {
        queue.push([0; SIZE]);
        queue.pop().unwrap();
    }
}

#[test]
fn a_trickle_of_messages_leaves_little_behind() {
    const LIMIT: usize = 32 << 10;
    const MESSAGES: usize = 10_000;
    isolated(|| {
        let shared = held_by(|| {
            let queue = Box::new(Queue::new());
            trickle::<256>(&mut &*queue, MESSAGES);
            queue
        });
        let split = held_by(|| {
            let mut ends = Queue::new().split();
            trickle::<256>(&mut ends, MESSAGES);
            ends
        });
        #[cfg(feature = "channel")]
        let channel = held_by(|| {
            let (sender, receiver) = hazq::channel::unbounded();
            for _ in 0..MESSAGES {
                sender.send([0u8; 256]).unwrap();
                receiver.recv().unwrap();
            }
            (sender, receiver)
        });
        let held = [
            shared,
            split,
            #[cfg(feature = "channel")]
            channel,
        ];
        assert!(held.iter().all(|&bytes| bytes <= LIMIT), "{held:?} bytes");
    });
}

/// What an empty queue holds once each of so many threads has pushed `each` items of 1 KiB and gone
/// idle, with other traffic in between.
fn held_for_idle_threads(threads: usize, each: usize) -> usize {
    let mut queue = &Queue::new();
    thread::scope(|scope| {
        let actors: Vec<_> = (0..threads).map(|_| Actor::spawn(scope)).collect();
        held_by(|| {
            for actor in &actors {
                actor.run(move || trickle::<1024>(&mut { queue }, each));
                trickle(&mut queue, 200);
            }
        })
    })
}

#[test]
fn threads_that_pushed_once_and_idle_hold_nothing() {
    isolated(|| {
        let bytes = held_for_idle_threads(1_000, 1);
        assert!(bytes < 256 << 10, "{bytes} bytes");
    });
}

#[test]
fn threads_that_were_busy_and_idle_hold_little() {
    isolated(|| {
        let bytes = held_for_idle_threads(200, BUSY);
        assert!(bytes < 2 << 20, "{bytes} bytes");
    });
}

/// The table in `docs/queue.md`.
#[test]
#[cfg(all(target_pointer_width = "64", not(hazq_no_pool)))]
fn a_preallocated_queue_takes_what_the_manual_says() {
    fn kib<const SIZE: usize>() -> [usize; 3] {
        [4, 100, 10_000].map(|items| held_by(|| Queue::<[u8; SIZE]>::with_capacity(items)) >> 10)
    }
    isolated(|| {
        assert_eq!(
            [kib::<8>(), kib::<256>(), kib::<4096>()],
            [[95, 97, 1_000], [343, 420, 9_354], [662, 5_974, 76_058]]
        )
    });
}

#[test]
fn an_idle_or_forgotten_end_pins_at_most_one_node() {
    /// 2,048 cells of 12 bytes, and a header.
    const NODE: usize = 25 << 10;
    /// Leaves so many pairs of handles behind in different nodes, and then a burst passes by.
    fn held_with(abandoned: usize, abandon: impl Fn((Producer, Consumer))) -> usize {
        held_by(|| {
            let mut ends = Queue::new().split();
            for _ in 0..abandoned {
                let mut clones = ends.clone();
                trickle(&mut clones, BUSY_HANDLE);
                abandon(clones);
                trickle(&mut ends, 2_100);
            }
            ends.push_batch((0..500_000).map(|_| [0; 8]));
            while ends.pop().is_some() {}
            ends
        })
    }
    type Producer = hazq::Producer<[u8; 8]>;
    type Consumer = hazq::Consumer<[u8; 8]>;
    isolated(|| {
        for pairs in [1, 4, 100] {
            // Nothing can tell a handle that is forgotten from one that is idle.
            let (with, without) = (held_with(pairs, mem::forget), held_with(pairs, drop));
            assert!(
                with <= without + 2 * pairs * NODE,
                "{with} bytes, from {without}, for {pairs} pairs"
            );
        }
    });
}

#[test]
fn a_sole_end_that_idles_holds_no_burst_back() {
    isolated(|| {
        let bytes = held_by(|| {
            let (mut producer, mut consumer) = Queue::new().split();
            (0..3_000_000u64).for_each(|item| producer.push(item));
            while consumer.pop().is_some() {}
            (producer, consumer)
        });
        assert!(bytes < 1 << 20, "{bytes} bytes");
    });
}

/// The threads that got leases at them are still alive.
#[test]
fn dropped_queues_and_ends_leave_nothing() {
    isolated(|| {
        let use_and_drop = || {
            for _ in 0..100 {
                let queue = Queue::new();
                trickle::<64>(&mut &queue, BUSY);
                let mut ends = queue.split();
                trickle(&mut ends.clone(), BUSY_HANDLE);
                trickle(&mut ends, BUSY_HANDLE);
            }
        };
        use_and_drop();
        assert_eq!(held_by(use_and_drop), 0);
    });
}

#[test]
fn one_threads_handles_take_memory_in_proportion() {
    isolated(|| {
        let bytes = held_by(|| {
            let (producer, mut consumer) = Queue::new().split();
            let mut producers = vec![producer; 100];
            for producer in &mut producers {
                for number in 0..100u8 {
                    producer.push(number);
                    assert_eq!(consumer.pop(), Some(number));
                }
            }
            (producers, consumer)
        });
        assert!(bytes < 512 << 10, "{bytes} bytes");
    });
}

#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the pool")]
fn nodes_are_reused_however_many_idle_ends_hold_others() {
    let mut ends = Queue::new().split();
    let mut idle = Vec::new();
    for _ in 0..20 {
        idle.push(ends.0.clone());
        mem::swap(&mut ends.0, idle.last_mut().unwrap());
        trickle::<256>(&mut ends, 2_000);
    }
    ends.0.push_batch([[0; 256]; 10]);
    trickle(&mut ends, 10_000);
    assert_eq!(heap::calls_during(|| trickle(&mut ends, 10_000)), 0);
}
