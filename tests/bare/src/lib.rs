//! Checks of the three queues that need only `core` and `alloc`, and one thread.

#![no_std]

extern crate alloc;

use alloc::boxed::Box;
use alloc::vec::Vec;

use hazq::concurrent_queue::{ConcurrentQueue, PopError, PushError};
use hazq::{ArrayQueue, Queue};

/// Enough for many nodes, and many laps of a ring.
const ITEMS: u32 = 10_000;

/// Panics if a queue misbehaves.
pub fn check_queues() {
    unbounded();
    preallocated();
    owned_ends();
    bounded();
    closable();
}

fn unbounded() {
    static QUEUE: Queue<Box<u32>> = Queue::new();
    for _ in 0..3 {
        (0..ITEMS).for_each(|item| QUEUE.push(Box::new(item)));
        assert_eq!(QUEUE.len(), ITEMS as usize);
        assert!(core::iter::from_fn(|| QUEUE.pop()).eq((0..ITEMS).map(Box::new)));
        assert!(QUEUE.is_empty());
    }
}

fn preallocated() {
    let queue = Queue::with_capacity(16);
    for item in 0..ITEMS {
        assert_eq!(queue.try_push([item; 9]), Ok(()));
        assert_eq!(queue.pop(), Some([item; 9]));
    }
}

fn owned_ends() {
    let (mut producer, mut consumer) = Queue::new().split();
    producer.push_batch(0..ITEMS);
    producer.clone().push(ITEMS);
    drop(producer);
    let mut popped = Vec::new();
    consumer.pop_batch(&mut popped, usize::MAX);
    assert!(popped.into_iter().eq(0..=ITEMS) && consumer.is_disconnected());
}

fn bounded() {
    let ring = ArrayQueue::new(3);
    for item in 0..ITEMS {
        assert_eq!(ring.force_push(item), item.checked_sub(3));
    }
    assert_eq!(ring.push(0), Err(0));
    assert!(ring.try_iter().eq(ITEMS - 3..ITEMS));
}

fn closable() {
    for queue in [ConcurrentQueue::bounded(1), ConcurrentQueue::unbounded()] {
        assert_eq!((queue.pop(), queue.push(1)), (Err(PopError::Empty), Ok(())));
        assert!(queue.close());
        assert_eq!(queue.push(2), Err(PushError::Closed(2)));
        assert_eq!([queue.pop(), queue.pop()], [Ok(1), Err(PopError::Closed)]);
    }
}
