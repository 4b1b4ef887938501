//! No waiter starves, and none that has stopped running holds up the others.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, yield_now};
use hazq::channel::*;

use crate::common::watchdog;
use crate::executor::{Job, ORDERS, run};
use crate::task::{Task, poll_with};
use crate::{both_kinds, full, let_it_sleep};

fn each_got_half_its_share(turns: &[usize]) -> bool {
    let share = turns.iter().sum::<usize>() / turns.len();
    turns.iter().all(|&got| got >= share / 2)
}

#[track_caller]
fn assert_each_got_half_its_share(turns: &[usize]) {
    assert!(each_got_half_its_share(turns), "{turns:?}");
}

/// Threads are counted over up to so many stretches of 20,000 messages. On a busy machine, the
/// kernel can keep one off its CPU for much of a single stretch.
const STRETCHES: usize = 10;

fn work_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

#[test]
fn threads_that_send_share_a_slow_receiver() {
    let _watchdog = watchdog();
    let sends: [fn(&Sender<usize>, usize) -> bool; 2] = [
        |sender, id| sender.send(id).is_ok(),
        |sender, id| select! { send(sender, id) -> sent => sent.is_ok() },
    ];
    for send in sends {
        let (sender, receiver) = bounded(4);
        let mut turns = [0; 8];
        thread::scope(|scope| {
            for (id, sender) in vec![sender; 8].into_iter().enumerate() {
                scope.spawn(move || while send(&sender, id) {});
            }
            let_it_sleep();
            for _ in 0..STRETCHES {
                for id in receiver.iter().take(20_000) {
                    turns[id] += 1;
                    work_for(Duration::from_micros(10));
                }
                if each_got_half_its_share(&turns) {
                    break;
                }
            }
            drop(receiver);
        });
        assert_each_got_half_its_share(&turns);
    }
}

#[test]
fn threads_that_receive_share_a_slow_sender() {
    let _watchdog = watchdog();
    let (sender, receiver) = bounded(4);
    let counts = [const { AtomicUsize::new(0) }; 8];
    let turns = || counts.each_ref().map(|count| count.load(Relaxed));
    thread::scope(|scope| {
        for count in &counts {
            scope.spawn(|| {
                receiver
                    .iter()
                    .for_each(|()| _ = count.fetch_add(1, Relaxed))
            });
        }
        let_it_sleep();
        for _ in 0..STRETCHES {
            for _ in 0..20_000 {
                sender.send(()).unwrap();
                work_for(Duration::from_micros(10));
            }
            if each_got_half_its_share(&turns()) {
                break;
            }
        }
        let turns = turns();
        drop(sender);
        assert_each_got_half_its_share(&turns);
    });
}

#[test]
fn tasks_on_one_thread_share_either_end() {
    let _watchdog = watchdog();
    let loads = [(64, 16), (61, 16), (8, 64), (5, 1), (7, 0)];
    for (order, (tasks, capacity)) in ORDERS.into_iter().flat_map(|it| loads.map(|l| (it, l))) {
        for many_send in [true, false] {
            let (sender, receiver) = &bounded(capacity);
            let turns = &vec![Cell::new(0); tasks];
            let pass = async |sends| match sends {
                true => sender.send_async(()).await.unwrap(),
                false => receiver.recv_async().await.unwrap(),
            };
            let mut jobs: Vec<Job> = vec![Box::pin(async {
                for _ in 0..10_000 {
                    pass(!many_send).await;
                }
            })];
            for count in turns {
                jobs.push(Box::pin(async {
                    loop {
                        pass(many_send).await;
                        count.set(count.get() + 1);
                    }
                }));
            }
            run(order, jobs);
            println!("{order:?}, capacity {capacity}, many send: {many_send}");
            assert_each_got_half_its_share(&Vec::from_iter(turns.iter().map(Cell::get)));
        }
    }
}

#[test]
fn a_heartbeat_gets_past_a_bulk_sender_on_its_thread() {
    let _watchdog = watchdog();
    for order in ORDERS {
        let (sender, receiver) = &bounded(16);
        let received = &Cell::new(0);
        let heartbeat = async {
            for _ in 0..100 {
                let before = received.get();
                sender.send_async(()).await.unwrap();
                assert!(received.get() - before <= 3 * 16);
                yield_now().await;
            }
        };
        let bulk = async { while sender.send_async(()).await.is_ok() {} };
        let consumer = async {
            while receiver.recv_async().await.is_ok() {
                received.set(received.get() + 1);
                assert!(received.get() < 100_000, "the heartbeat starves");
            }
        };
        run(
            order,
            vec![Box::pin(heartbeat), Box::pin(bulk), Box::pin(consumer)],
        );
    }
}

const RECEIVES: [fn(&Receiver<u8>) -> u8; 4] = [
    |receiver| receiver.recv().unwrap(),
    |receiver| block_on(receiver.recv_async()).unwrap(),
    |receiver| select! { recv(receiver) -> message => message.unwrap() },
    |receiver| loop {
        match receiver.try_recv() {
            Ok(message) => break message,
            Err(_) => thread::yield_now(),
        }
    },
];

const SENDS: [fn(&Sender<u8>, u8); 2] = [
    |sender, message| sender.send(message).unwrap(),
    |sender, message| block_on(sender.send_async(message)).unwrap(),
];

#[test]
fn sends_that_are_kept_but_not_polled_stop_no_other() {
    let _watchdog = watchdog();
    for (send, receive) in SENDS.into_iter().flat_map(|s| RECEIVES.map(|r| (s, r))) {
        let (sender, receiver) = full(0);
        let _kept = [1; 20].map(|message| Task::pending(sender.send_async(message)));
        thread::scope(|scope| {
            scope.spawn(|| send(&sender, 2));
            let_it_sleep();
            assert_eq!([receive(&receiver), receive(&receiver)], [0, 2]);
        });
    }
}

#[test]
fn receives_that_are_kept_but_not_polled_stop_no_other() {
    let _watchdog = watchdog();
    for (send, receive) in SENDS.into_iter().flat_map(|s| RECEIVES.map(|r| (s, r))) {
        for (sender, receiver) in [bounded(0), bounded(1)] {
            let _kept = [(); 20].map(|()| Task::pending(receiver.recv_async()));
            thread::scope(|scope| {
                scope.spawn(|| assert_eq!([receive(&receiver), receive(&receiver)], [1, 2]));
                let_it_sleep();
                send(&sender, 1);
                send(&sender, 2);
            });
        }
    }
}

#[test]
fn a_thread_never_sleeps_through_a_message_that_woke_a_task() {
    let _watchdog = watchdog();
    let (sender, receiver) = unbounded();
    let _kept = [(); 20].map(|()| Task::pending(receiver.recv_async()));
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(receiver.recv(), Ok(1)));
        let_it_sleep();
        sender.send(1).unwrap();
    });
}

/// A receive that has been woken and then beaten to its message.
fn overtaken<'a>(sender: &Sender<u8>, receiver: &'a Receiver<u8>) -> Task<RecvFut<'a, u8>> {
    let mut task = Task::pending(receiver.recv_async());
    sender.send(0).unwrap();
    assert_eq!(receiver.try_recv(), Ok(0));
    assert!(task.poll().is_pending());
    task
}

#[test]
fn an_overtaken_waiter_goes_before_calls_that_may_wait() {
    for (sender, receiver) in both_kinds(4) {
        let others = [(); 3].map(|()| receiver.recv_async());
        let senior = overtaken(&sender, &receiver);
        let others = others.map(Task::pending);
        sender.send(1).unwrap();
        assert!(!others.iter().any(Task::is_woken));
        assert_eq!(senior.finish(), Ok(1));
        drop(others);

        let _senior = overtaken(&sender, &receiver);
        sender.send_batch([2, 3]).unwrap();
        assert_eq!(receiver.try_recv(), Ok(2));
        assert_eq!(receiver.recv_timeout(Duration::ZERO), Ok(3));
    }
}

#[test]
fn an_overtaken_future_that_is_no_longer_polled_holds_others_back_only_briefly() {
    let _watchdog = watchdog();
    for receive in RECEIVES {
        let (sender, receiver) = unbounded();
        let _kept = overtaken(&sender, &receiver);
        sender.send_batch([1, 2]).unwrap();
        assert_eq!(receive(&receiver), 1);
        assert_eq!(receiver.recv(), Ok(2));
        sender.send(3).unwrap();
        let mut next = receiver.recv_async();
        let at_once = poll_with(&mut next, Waker::noop());
        assert_eq!(at_once, Poll::Ready(Ok(3)));
    }
}

#[test]
fn futures_that_are_each_polled_once_get_past_an_overtaken_one_that_is_no_longer_polled() {
    let (sender, receiver) = unbounded();
    let _kept = overtaken(&sender, &receiver);
    sender.send(1).unwrap();
    let poll_a_new_one = || poll_with(&mut receiver.recv_async(), Waker::noop());
    assert!(poll_a_new_one().is_pending());
    thread::sleep(Duration::from_millis(5));
    assert_eq!(poll_a_new_one(), Poll::Ready(Ok(1)));
}

#[test]
fn an_overtaken_waiter_goes_before_one_that_is_woken_with_it() {
    let goes_first = || {
        let (sender, receiver) = unbounded();
        let senior = overtaken(&sender, &receiver);
        let mut other = Task::pending(receiver.recv_async());
        // Both are woken for one message, as a thread and a task always are.
        sender.send_batch([1, 2]).unwrap();
        assert_eq!(receiver.try_recv(), Ok(1));
        assert!(other.is_woken());
        if other.poll().is_ready() {
            return false;
        }
        assert_eq!(senior.finish(), Ok(2));
        assert!(other.poll().is_pending());
        sender.send(3).unwrap();
        other.finish() == Ok(3)
    };
    // The grace may run out within a poll, if this thread is preempted.
    assert!((0..20).any(|_| goes_first()));
}

#[test]
fn an_overtaken_future_that_is_no_longer_polled_does_not_hide_its_channel_from_a_select() {
    let (sender, receiver) = unbounded();
    let _kept = overtaken(&sender, &receiver);
    sender.send(1).unwrap();
    let (_, always_ready) = unbounded::<u8>();
    let is_chosen = || {
        select_biased! {
            recv(receiver) -> message => message == Ok(1),
            recv(always_ready) -> _ => false,
        }
    };
    assert!(!is_chosen());
    thread::sleep(Duration::from_millis(5));
    assert!(is_chosen());
}
