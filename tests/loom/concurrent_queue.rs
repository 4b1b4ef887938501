//! The fence that `ConcurrentQueue` adds to the two queues, on which executors rely.

use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::{Depth, explore};
use crate::concurrent_queue::ConcurrentQueue;
use crate::sync::{AtomicBool, fence, thread};

type Call = fn(&ConcurrentQueue<u8>) -> bool;

/// One thread says that it will sleep, with no fence of its own, and makes its `last_try`. The
/// other makes the call that would let it succeed, and looks for sleepers.
fn assert_no_lost_wake_up(items: usize, last_try: Call, release: Call) {
    let outcomes = explore(Depth::TwoPreemptions, move || {
        let ours = Rc::new((ConcurrentQueue::bounded(1), AtomicBool::new(false)));
        (0..items).for_each(|_| ours.0.push(0).unwrap());
        let theirs = Rc::clone(&ours);
        let waker = thread::spawn(move || {
            assert!(release(&theirs.0));
            fence(SeqCst);
            theirs.1.load(Relaxed)
        });
        ours.1.store(true, Relaxed);
        (last_try(&ours.0), waker.join().unwrap())
    });
    assert!(outcomes.contains(&(false, true)) && !outcomes.contains(&(false, false)));
}

#[test]
fn a_consumer_that_finds_it_empty_is_seen_to_sleep() {
    assert_no_lost_wake_up(0, |it| it.pop().is_ok(), |it| it.push(1).is_ok());
}

#[test]
fn a_producer_that_finds_it_full_is_seen_to_sleep() {
    assert_no_lost_wake_up(1, |it| it.push(1).is_ok(), |it| it.pop().is_ok());
}
