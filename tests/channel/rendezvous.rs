//! Capacity 0, between threads and tasks in any mix.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use futures_lite::future::block_on;
use hazq::channel::*;

use crate::Receive;
use crate::blocked::{Thread, spawn_blocked};
use crate::task::Task;
use common::{Drops, watchdog};

#[test]
fn it_holds_nothing() {
    let (sender, receiver) = bounded(0);
    assert_eq!(sender.try_send(1), Err(TrySendError::Full(1)));
    let late = sender.send_timeout(2, Duration::from_millis(1));
    assert_eq!(late, Err(SendTimeoutError::Timeout(2)));
    let nothing = receiver.recv_timeout(Duration::from_millis(1));
    assert_eq!(nothing, Err(RecvTimeoutError::Timeout));
    assert_eq!(sender.try_send(3), Err(TrySendError::Full(3)));
    assert!(sender.is_empty() && sender.is_full() && sender.capacity() == Some(0));
}

#[test]
fn a_guard_can_wait_with_it_for_a_flush() {
    let _watchdog = watchdog();
    let (guard, shutdown) = bounded(0);
    let (flushed, main) = (AtomicBool::new(false), Thread::current());
    thread::scope(|scope| {
        scope.spawn(|| {
            main.await_sleep();
            flushed.store(true, SeqCst);
            shutdown.recv().unwrap();
        });
        guard.send(()).unwrap();
        assert!(flushed.load(SeqCst));
    });
}

#[test]
fn every_way_to_send_meets_every_way_to_receive() {
    let _watchdog = watchdog();
    let sends: [fn(&Sender<u32>, u32); 3] = [
        |sender, number| sender.send(number).unwrap(),
        |sender, number| block_on(sender.send_async(number)).unwrap(),
        |sender, number| select! { send(sender, number) -> sent => sent.unwrap() },
    ];
    let receives: [Receive<u32>; 3] = [
        |receiver| receiver.recv().ok(),
        |receiver| block_on(receiver.recv_async()).ok(),
        |receiver| select! { recv(receiver) -> message => message.ok() },
    ];
    for (send, receive) in sends.into_iter().flat_map(|s| receives.map(|r| (s, r))) {
        let (sender, receiver) = bounded(0);
        thread::spawn(move || (0..500).for_each(|number| send(&sender, number)));
        assert!(std::iter::from_fn(|| receive(&receiver)).eq(0..500));
    }
}

#[test]
fn a_send_completes_only_when_a_task_has_the_message() {
    let (sender, receiver) = bounded(0);
    let cancelled = Task::pending(receiver.recv_async());
    let sending = Task::pending(sender.send_async(1));
    assert!(cancelled.is_woken());
    drop(cancelled);
    assert!(!sending.is_woken());
    assert_eq!(block_on(receiver.recv_async()), Ok(1));
    assert_eq!(sending.finish(), Ok(()));

    let cancelled = Task::pending(receiver.into_recv_async());
    let sending = Task::pending(sender.send_async(2));
    drop(cancelled);
    assert_eq!(sending.finish(), Err(SendError(2)));
}

#[test]
fn a_message_accepted_for_a_task_that_is_dropped_goes_to_the_next_receiver() {
    let (sender, receiver) = bounded(0);
    let [first, second] = [(); 2].map(|()| Task::pending(receiver.recv_async()));
    assert_eq!(sender.try_send(1), Ok(()));
    drop(first);
    assert_eq!(second.finish(), Ok(1));

    let only = Task::pending(receiver.recv_async());
    select! { send(sender, 2) -> sent => sent.unwrap() }
    drop((sender, only));
    assert!(receiver.iter().eq([2]));
}

#[test]
fn a_cancelled_send_has_its_message_back_unless_that_was_received() {
    let drops = Drops::default();
    let (sender, receiver) = bounded(0);
    drop(Task::pending(sender.send_async(drops.token())));
    assert!(drops.count() == 1 && receiver.try_recv().is_err());
    for is_received in [false, true] {
        let mut future = sender.send_async(drops.token());
        drop(Task::pending(&mut future));
        assert!(!is_received || receiver.try_recv().is_ok());
        assert_eq!(future.into_inner().is_none(), is_received);
    }
    assert_eq!(drops.count(), 3);
}

#[test]
fn a_task_that_is_beaten_to_one_message_gets_the_next() {
    let (sender, receiver) = bounded(0);
    let mut task = Task::pending(receiver.recv_async());
    let _first = Task::pending(sender.send_async(1));
    assert_eq!(receiver.try_recv(), Ok(1));
    assert_eq!(task.poll(), Poll::Pending);
    let second = Task::pending(sender.send_async(2));
    let mut newcomer = Task::pending(receiver.recv_async());
    assert_eq!((task.finish(), second.finish()), (Ok(2), Ok(())));
    assert_eq!(newcomer.poll(), Poll::Pending);
}

#[test]
fn accepted_messages_stay_in_order_whichever_futures_are_dropped() {
    for order in [[0, 1], [1, 0]] {
        let (sender, receiver) = bounded(0);
        let mut tasks = [(); 2].map(|()| Some(Task::pending(receiver.recv_async())));
        assert_eq!([1, 2].map(|it| sender.try_send(it)), [Ok(()); 2]);
        assert_eq!(sender.try_send(3), Err(TrySendError::Full(3)));
        order.into_iter().for_each(|index| tasks[index] = None);
        assert!(receiver.try_iter().eq([1, 2]));
    }
}

#[test]
fn any_receiver_can_take_an_accepted_message_before_the_disconnection() {
    let (sender, receiver) = bounded(0);
    let [first, second] = [(); 2].map(|()| Task::pending(receiver.recv_async()));
    sender.try_send(1).unwrap();
    drop(sender);
    assert_eq!((second.finish(), first.finish()), (Ok(1), Err(RecvError)));

    let (sender, receiver) = bounded(0);
    let _kept = Task::pending(receiver.recv_async());
    sender.try_send(2).unwrap();
    receiver.close();
    assert!(receiver.drain().eq([2]));
}

#[test]
fn one_message_wakes_one_of_many_tasks() {
    let (sender, receiver) = bounded(0);
    let tasks = Vec::from_iter((0..10_000).map(|_| Task::pending(receiver.recv_async())));
    sender.try_send(1).unwrap();
    assert!(tasks[0].is_woken() && !tasks[1..].iter().any(Task::is_woken));
}

#[test]
fn a_task_that_has_been_promised_a_message_takes_no_other() {
    let (sender, receiver) = bounded(0);
    let mut task = Task::pending(receiver.recv_async());
    let mut select = Select::new();
    select.send(&sender);
    let selected = select.try_select().unwrap();
    let mut other = Task::pending(sender.send_async(2));
    assert!(task.poll().is_pending());
    selected.send(&sender, 1).unwrap();
    assert_eq!((task.finish(), other.poll()), (Ok(1), Poll::Pending));
}

#[test]
fn waiting_senders_are_met_in_order() {
    let (sender, receiver) = bounded(0);
    let mut tasks = Vec::from_iter((0..6).map(|number| Task::pending(sender.send_async(number))));
    tasks.remove(2);
    assert!(receiver.drain().eq([0, 1, 3, 4, 5]));
    assert!(tasks.into_iter().all(|task| task.finish().is_ok()));
}

#[test]
fn a_receiver_outlasts_a_selected_send_that_is_given_up() {
    let _watchdog = watchdog();
    let (sender, receiver) = bounded(0);
    let receiving = thread::spawn(move || receiver.recv());
    for message in [None, Some(1)] {
        select! {
            send(sender, match message { Some(it) => it, None => continue }) -> sent => sent.unwrap(),
        }
    }
    assert_eq!(receiving.join().unwrap(), Ok(1));
}

#[test]
fn a_batch_passes_over_a_sender_that_selects() {
    let _watchdog = watchdog();
    let (sender, receiver) = bounded(0);
    thread::scope(|scope| {
        spawn_blocked(
            scope,
            || select! { send(sender, 1) -> sent => sent.unwrap() },
        );
        let _send = Task::pending(sender.send_async(2));
        assert_eq!(Vec::from_iter(receiver.drain()), [2]);
        assert_eq!(receiver.recv(), Ok(1));
    });
}

#[test]
fn two_tasks_wait_for_different_selected_sends() {
    let (sender, receiver) = bounded(0);
    let mut tasks = [(); 2].map(|()| Task::pending(receiver.recv_async()));
    let mut select = Select::new();
    select.send(&sender);
    let sends = [(); 2].map(|()| select.try_select().unwrap());
    assert!(select.try_select().is_err());
    assert!(tasks.iter_mut().all(|task| task.poll().is_pending()));
    for (send, message) in sends.into_iter().zip([1, 2]) {
        send.send(&sender, message).unwrap();
    }
    assert_eq!(tasks.map(Task::finish), [Ok(1), Ok(2)]);
}

#[test]
fn a_task_whose_promise_is_broken_takes_the_message_that_it_passed_over() {
    let (sender, receiver) = bounded(0);
    let mut task = Task::pending(receiver.recv_async());
    let mut select = Select::new();
    select.send(&sender);
    let selected = select.try_select().unwrap();
    let other = Task::pending(sender.send_async(2));
    assert!(task.poll().is_pending() && !task.is_woken());
    assert!(catch_unwind(AssertUnwindSafe(|| drop(selected))).is_err());
    assert_eq!((task.finish(), other.finish()), (Ok(2), Ok(())));
}
