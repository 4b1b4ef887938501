//! What `concurrent-queue`'s own tests leave out. `scripts/concurrent-queue` runs those.

#![cfg(not(loom))]

use std::collections::VecDeque;
use std::error::Error;
use std::panic::{RefUnwindSafe, UnwindSafe};

use hazq::concurrent_queue::{ConcurrentQueue, ForcePushError, PopError, PushError};

#[test]
fn it_agrees_with_a_deque_that_can_be_closed() {
    for seed in 0..if cfg!(miri) { 4 } else { 200 } {
        let mut random = fastrand::Rng::with_seed(seed);
        let capacity = [None, Some(1), Some(2), Some(37)][seed as usize % 4];
        let queue = capacity.map_or_else(ConcurrentQueue::unbounded, ConcurrentQueue::bounded);
        let (mut model, mut closed) = (VecDeque::new(), false);
        for item in (0..300).map(Box::new) {
            let full = capacity == Some(model.len());
            assert_eq!(
                (queue.len(), queue.is_empty(), queue.is_full()),
                (model.len(), model.is_empty(), full)
            );
            assert_eq!((queue.capacity(), queue.is_closed()), (capacity, closed));
            match random.u8(..200) {
                0 => assert_eq!(queue.close(), !std::mem::replace(&mut closed, true)),
                1 => assert!(queue.try_iter().eq(model.drain(..))),
                2..80 if closed => {
                    assert_eq!(queue.push(item.clone()), Err(PushError::Closed(item)))
                }
                2..80 if full => assert_eq!(queue.push(item.clone()), Err(PushError::Full(item))),
                2..80 => {
                    assert_eq!(queue.push(item.clone()), Ok(()));
                    model.push_back(item);
                }
                80..120 if closed => {
                    assert_eq!(queue.force_push(item.clone()), Err(ForcePushError(item)));
                }
                80..120 => {
                    let oldest = if full { model.pop_front() } else { None };
                    assert_eq!(queue.force_push(item.clone()), Ok(oldest));
                    model.push_back(item);
                }
                _ if closed => assert_eq!(queue.pop(), model.pop_front().ok_or(PopError::Closed)),
                _ => assert_eq!(queue.pop(), model.pop_front().ok_or(PopError::Empty)),
            }
        }
    }
}

#[test]
fn it_prints_as_the_original_does() {
    let errors: [&dyn Error; 5] = [
        &PopError::Empty,
        &PopError::Closed,
        &PushError::Full(1),
        &PushError::Closed(2),
        &ForcePushError(3),
    ];
    assert_eq!(
        errors.map(|error| format!("{error} {error:?}")).join(", "),
        "Empty Empty, Closed Closed, Full Full(1), Closed Closed(2), Closed ForcePushError(3)"
    );
    assert_eq!(
        format!("{:?}", ConcurrentQueue::<fn()>::bounded(2)),
        "ConcurrentQueue { len: 0, capacity: Some(2), is_closed: false }"
    );
}

#[test]
fn it_can_be_a_static_of_items_that_are_only_send() {
    static QUEUE: ConcurrentQueue<std::cell::Cell<u8>> = ConcurrentQueue::unbounded();
    fn share<Q: Send + Sync + UnwindSafe + RefUnwindSafe>(queue: &Q) -> &Q {
        queue
    }
    let pushed = std::thread::spawn(|| share(&QUEUE).push(7.into())).join();
    assert_eq!((pushed.unwrap(), QUEUE.pop()), (Ok(()), Ok(7.into())));
}
