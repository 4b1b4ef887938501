//! A thread that is frozen in a call holds up nobody. See `freeze`.

use std::cell::RefCell;
use std::iter;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use hazq::Queue;

use super::{any_queue, with_guests_only};
use crate::freeze::Victim;
use crate::lock_free::{FILLER, assert_lock_free, pass_through};
use common::access::{Access, BUSY, BUSY_HANDLE};

fn witness(queue: &mut impl Access<u64>) -> u64 {
    let queue = RefCell::new(queue);
    pass_through(
        |item| queue.borrow_mut().push(item),
        || queue.borrow_mut().pop(),
    )
}

/// Makes each kind of call, for about as long as the others. Returns how many more items it pushed
/// than it popped.
fn each_call(victim: &Victim<'_>, queue: &mut impl Access<u64>) -> u64 {
    let many = fastrand::usize(1..40);
    let (fillers, mut popped) = (iter::repeat_n(FILLER, many), Vec::with_capacity(2 * many));
    victim.during("push", || fillers.clone().for_each(|it| queue.push(it)));
    victim.during("push_batch", || queue.push_batch(fillers));
    victim.during("len", || (0..many).for_each(|_| _ = queue.len()));
    victim.during("pop", || {
        popped.extend((0..many).filter_map(|_| queue.pop()))
    });
    victim.during("pop_batch", || queue.pop_batch(&mut popped, many));
    (2 * many - popped.len()) as u64
}

fn freeze_shared(mut queue: impl Access<u64>) {
    let (mut left, mut witnessed, mut other) = (0, 0, queue.clone());
    assert_lock_free(
        |victim| left += each_call(victim, &mut queue),
        || witnessed += witness(&mut other),
    );
    assert_eq!(left, witnessed + queue.len() as u64);
}

#[test]
fn guests() {
    with_guests_only(16, 1, |queue| freeze_shared(queue));
}

#[test]
fn leases_in_a_growing_queue() {
    freeze_shared(&Queue::new());
}

#[test]
fn leases_in_a_queue_that_reuses_small_nodes() {
    freeze_shared(&Queue::with_capacity(16));
}

#[test]
fn shared_ends() {
    freeze_shared(Queue::with_capacity(16).split());
}

/// The victim stays at each new queue just long enough to get its leases.
#[test]
fn getting_leases() {
    let current = Mutex::new(Arc::new(Queue::new()));
    let (mut left, mut witnessed) = (0, 0);
    assert_lock_free(
        |victim| {
            let queue = Arc::new(any_queue());
            *current.lock().unwrap() = Arc::clone(&queue);
            for _ in 0..BUSY {
                victim.during("push", || queue.push(FILLER));
                left += u64::from(victim.during("pop", || queue.pop()).is_none());
            }
        },
        || witnessed += witness(&mut &**current.lock().unwrap()),
    );
    assert_eq!(left, witnessed);
}

/// The consumer gets every item whose push has returned, and finds the queue empty after them.
#[test]
fn a_sole_producer() {
    let (mut producer, mut consumer) = Queue::with_capacity(16).split();
    let (pushed, mut popped) = (AtomicU64::new(0), 0);
    assert_lock_free(
        |victim| {
            let (first, many) = (pushed.load(SeqCst), fastrand::u64(1..8));
            victim.during("push", || producer.push(first));
            pushed.store(first + 1, SeqCst);
            victim.during("push_batch", || {
                producer.push_batch(first + 1..=first + many)
            });
            pushed.store(first + 1 + many, SeqCst);
        },
        || {
            while let Some(item) = consumer.pop() {
                assert_eq!(item, popped);
                popped += 1;
            }
            assert!(popped >= pushed.load(SeqCst));
        },
    );
}

#[test]
fn a_sole_consumer() {
    let (mut producer, mut consumer) = Queue::with_capacity(16).split();
    let (mut pushed, mut popped, mut batch) = (0, 0, Vec::new());
    assert_lock_free(
        |victim| {
            batch.extend(victim.during("pop", || consumer.pop()));
            victim.during("pop_batch", || consumer.pop_batch(&mut batch, 3));
            for item in batch.drain(..) {
                assert_eq!(item, popped);
                popped += 1;
            }
        },
        || {
            // Enough that the victim is seldom frozen at an empty queue.
            for _ in producer.len()..5_000 {
                producer.push(pushed);
                pushed += 1;
            }
        },
    );
    assert_eq!(pushed, popped + consumer.len() as u64);
}

#[test]
fn cloning_and_dropping_ends() {
    let ends = Queue::with_capacity(16).split();
    let other = ends.clone();
    assert_lock_free(
        |victim| {
            let mut clone = victim.during("clone", || ends.clone());
            // Now and then long enough to have a lease to give up.
            for _ in 0..if fastrand::u8(..64) == 0 {
                BUSY_HANDLE
            } else {
                1
            } {
                clone.push(FILLER);
                assert_eq!(clone.pop(), Some(FILLER));
            }
            victim.during("drop", || drop(clone));
        },
        move || assert_eq!(witness(&mut other.clone()), 0),
    );
}
