//! The futures, and whom a send or a receive wakes.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::task::{Poll, Wake, Waker};
use std::thread;

use hazq::channel::*;

use crate::task::{Task, Wakes, poll_with};
use crate::{Receive, full};
use common::{Drops, watchdog};

#[test]
fn a_dropped_receive_hands_its_wake_up_on() {
    let (sender, receiver) = unbounded();
    let [first, second] = [(); 2].map(|()| Task::pending(receiver.recv_async()));
    sender.send(7).unwrap();
    assert!(first.is_woken() && !second.is_woken());
    drop(first);
    assert_eq!(second.finish(), Ok(7));
}

#[test]
fn a_dropped_send_hands_its_wake_up_on_and_sends_nothing() {
    let (sender, receiver) = full(0);
    let [first, second] = [1, 2].map(|number| Task::pending(sender.send_async(number)));
    assert_eq!(receiver.recv(), Ok(0));
    assert!(first.is_woken() && !second.is_woken());
    drop(first);
    assert_eq!(second.finish(), Ok(()));
    assert!(receiver.try_iter().eq([2]));
}

#[test]
fn a_dropped_future_lets_go_of_its_message_and_its_waker() {
    let drops = Drops::default();
    let (sender, _receiver) = full(drops.token());
    let task = Task::pending(sender.send_async(drops.token()));
    let wakes = Arc::clone(&task.wakes);
    drop(task);
    assert_eq!((drops.count(), Arc::strong_count(&wakes)), (1, 1));
}

#[test]
fn only_the_latest_waker_is_woken_and_only_once() {
    let (sender, receiver) = unbounded();
    let mut task = Task::pending(receiver.recv_async());
    let stale = Arc::clone(&task.wakes);
    assert!(task.poll().is_pending());
    (0..10).for_each(|number| sender.send(number).unwrap());
    assert_eq!((stale.count(), task.wakes.count()), (0, 1));
}

#[test]
fn a_task_whose_message_was_taken_waits_again() {
    let (sender, receiver) = unbounded();
    let mut task = Task::pending(receiver.recv_async());
    sender.send(1).unwrap();
    assert_eq!(receiver.recv(), Ok(1));
    assert!(task.poll().is_pending());
    sender.send(2).unwrap();
    assert_eq!(task.finish(), Ok(2));
}

#[test]
fn owning_futures_keep_their_end_alive() {
    let (sender, receiver) = unbounded();
    let mut sending = sender.into_send_async(1);
    let receiving = Task::pending(receiver.into_recv_async());
    assert_eq!(poll_with(&mut sending, Waker::noop()), Poll::Ready(Ok(())));
    assert_eq!(receiving.finish(), Ok(1));
}

#[test]
fn waiting_senders_take_turns() {
    let (sender, receiver) = full(usize::MAX);
    let wait = |index| Task::pending(sender.send_async(index));
    let mut tasks = Vec::from_iter((0..30).map(wait));
    for index in (0..30).cycle().take(90) {
        receiver.recv().unwrap();
        assert!(tasks[index].is_woken(), "sender {index} lost its turn");
        assert_eq!(tasks[index].poll(), Poll::Ready(Ok(())));
        tasks[index] = wait(index);
    }
}

#[test]
fn a_crowd_of_tasks_is_woken_one_for_each_message() {
    let _watchdog = watchdog();
    let (sender, receiver) = unbounded();
    let tasks = Vec::from_iter((0..100_000).map(|_| Task::pending(receiver.recv_async())));
    for (number, task) in tasks.into_iter().enumerate() {
        assert!(!task.is_woken());
        sender.send(number).unwrap();
        assert_eq!(task.finish(), Ok(number));
    }
}

#[test]
fn a_waiter_that_never_runs_absorbs_only_one_wake_up() {
    let (sender, receiver) = unbounded();
    let _stalled = Task::pending(receiver.recv_async());
    sender.send(0).unwrap();
    receiver.recv().unwrap();
    for number in 1..20 {
        let task = Task::pending(receiver.recv_async());
        sender.send(number).unwrap();
        assert_eq!(task.finish(), Ok(number));
    }
}

#[test]
fn a_sender_stalled_in_a_wake_up_is_helped_by_the_next() {
    /// Holds the first caller between two meetings, and counts the calls.
    struct Stalling(Barrier, AtomicUsize);
    impl Wake for Stalling {
        fn wake(self: Arc<Self>) {
            if self.1.fetch_add(1, SeqCst) == 0 {
                self.0.wait();
                self.0.wait();
            }
        }
    }
    let _watchdog = watchdog();
    let (sender, receiver) = unbounded();
    let stalling = Arc::new(Stalling(Barrier::new(2), AtomicUsize::new(0)));
    let mut future = receiver.recv_async();
    assert!(poll_with(&mut future, &Arc::clone(&stalling).into()).is_pending());
    thread::scope(|scope| {
        scope.spawn(|| sender.try_send(1));
        stalling.0.wait();
        sender.try_send(2).unwrap();
        assert_eq!(stalling.1.load(SeqCst), 2);
        assert_eq!(poll_with(&mut future, Waker::noop()), Poll::Ready(Ok(1)));
        assert_eq!(receiver.recv(), Ok(2));
        let next = Task::pending(receiver.recv_async());
        sender.try_send(3).unwrap();
        assert_eq!(next.finish(), Ok(3));
        stalling.0.wait();
    });
    assert_eq!(Arc::strong_count(&stalling), 1);
}

struct Broken;

impl Wake for Broken {
    fn wake(self: Arc<Self>) {
        panic!("the executor has shut down");
    }
}

#[test]
fn a_senders_waker_that_panics_loses_no_message() {
    let receives: [Receive<u8>; 4] = [
        |receiver| receiver.try_recv().ok(),
        |receiver| receiver.recv().ok(),
        |receiver| receiver.drain().next(),
        |receiver| select! { recv(receiver) -> message => message.ok() },
    ];
    for receive in receives {
        for (sender, receiver) in [full(1), bounded(0)] {
            let mut orphan = sender.send_async(1);
            assert!(poll_with(&mut orphan, &Arc::new(Broken).into()).is_pending());
            assert_eq!(receive(&receiver), Some(1));
        }
    }
}

#[test]
fn a_forgotten_futures_waker_goes_with_the_channel() {
    let (sender, receiver) = bounded::<u8>(1);
    let wakes = Arc::new(Wakes::default());
    let mut future = receiver.recv_async();
    assert!(poll_with(&mut future, &Arc::clone(&wakes).into()).is_pending());
    std::mem::forget(future);
    drop((sender, receiver));
    assert_eq!(Arc::strong_count(&wakes), 1);
}

#[test]
fn wakers_that_panic_keep_nobody_else_waiting() {
    for disconnect in [false, true] {
        let (sender, receiver) = unbounded();
        let mut orphans = [receiver.recv_async(), receiver.recv_async()];
        for orphan in &mut orphans {
            assert!(poll_with(orphan, &Arc::new(Broken).into()).is_pending());
        }
        let healthy = Task::pending(receiver.recv_async());
        if disconnect {
            assert!(catch_unwind(move || drop(sender)).is_err());
            assert_eq!(healthy.finish(), Err(RecvError));
        } else {
            assert!(catch_unwind(|| sender.try_send(1)).is_err());
            assert_eq!(healthy.finish(), Ok(1));
            assert_eq!(sender.try_send(2), Ok(()));
        }
    }
}
