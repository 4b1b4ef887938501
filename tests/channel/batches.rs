//! `send_batch`, `recv_batch` and `drain`.

use std::thread;

use futures_lite::future::block_on;
use hazq::channel::*;

use crate::task::Task;
use crate::{both_kinds, full};
use common::watchdog;

#[test]
fn batches_of_any_size_keep_their_order() {
    let _watchdog = watchdog();
    for (sender, receiver) in [unbounded(), bounded(0), bounded(7), bounded(1000)] {
        thread::spawn(move || {
            let mut numbers = (0..).map(Box::new);
            for len in [0, 1, 255, 256, 257, 2231] {
                sender.send_batch(numbers.by_ref().take(len)).unwrap();
            }
        });
        let mut all = Vec::new();
        for max in [1, 2, 64, usize::MAX].into_iter().cycle() {
            let before = all.len();
            let result = match max {
                64 => block_on(receiver.recv_batch_async(&mut all, max)),
                _ => receiver.recv_batch(&mut all, max),
            };
            let Ok(count) = result else { break };
            assert!((1..=max).contains(&count) && all.len() == before + count);
        }
        assert!(all.into_iter().eq((0..3000).map(Box::new)));
        assert_eq!(receiver.recv_batch(&mut Vec::new(), 0), Ok(0));
    }
}

#[test]
fn a_batch_that_is_cut_short_hands_the_rest_back() {
    let _watchdog = watchdog();
    for (sender, receiver) in both_kinds(10) {
        let sending = thread::spawn(move || sender.send_batch(0_u64..).unwrap_err().into_inner());
        let mut received = Vec::from_iter(receiver.iter().take(100));
        receiver.close();
        received.extend(receiver.drain());
        received.extend(sending.join().unwrap().take(1000));
        assert!(received.iter().copied().eq(0..received.len() as u64));
    }
}

#[test]
fn a_batch_wakes_one_waiter_for_each_message() {
    let (sender, receiver) = unbounded();
    let tasks = [(); 4].map(|()| Task::pending(receiver.recv_async()));
    sender.send_batch(0..3).unwrap();
    assert_eq!(
        tasks.each_ref().map(Task::is_woken),
        [true, true, true, false]
    );

    let (sender, receiver) = bounded(3);
    sender.send_batch(0..3).unwrap();
    let tasks = [3; 4].map(|number| Task::pending(sender.send_async(number)));
    assert_eq!(receiver.recv_batch(&mut Vec::new(), 9), Ok(3));
    assert_eq!(
        tasks.each_ref().map(Task::is_woken),
        [true, true, true, false]
    );
}

#[test]
fn a_dropped_batch_future_has_taken_nothing() {
    let (sender, receiver) = full(0);
    let mut batch = Vec::from_iter(receiver.drain());
    let task = Task::pending(receiver.recv_batch_async(&mut batch, 8));
    sender.send(1).unwrap();
    drop(task);
    assert_eq!((batch, receiver.recv()), (vec![0], Ok(1)));
}
