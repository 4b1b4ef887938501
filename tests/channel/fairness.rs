//! No waiter starves, and none that has stopped running holds up the others.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, yield_now};
use hazq::channel::*;

use crate::blocked::spawn_blocked;
use crate::executor::{Job, ORDERS, Order, run};
use crate::full;
use crate::task::{Task, poll_with};
use common::watchdog;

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
                spawn_blocked(scope, move || while send(&sender, id) {});
            }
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
            spawn_blocked(scope, || {
                receiver
                    .iter()
                    .for_each(|()| _ = count.fetch_add(1, Relaxed))
            });
        }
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

#[test]
fn every_borrower_from_a_pool_gets_turns() {
    let _watchdog = watchdog();
    for order in ORDERS {
        let (sender, receiver) = &full(());
        let turns = &[const { Cell::new(0) }; 8];
        let borrow = async |count: &Cell<usize>| {
            while turns.iter().map(Cell::get).sum::<usize>() < 8000 {
                receiver.recv_async().await.unwrap();
                count.set(count.get() + 1);
                yield_now().await;
                sender.try_send(()).unwrap();
            }
        };
        let jobs = turns.iter().map(|count| Box::pin(borrow(count)) as Job);
        run(order, jobs.collect());
        assert_each_got_half_its_share(&turns.each_ref().map(Cell::get));
    }

    let (sender, receiver) = full(());
    let turns = [const { AtomicUsize::new(0) }; 8];
    let borrow = |count: &AtomicUsize| {
        while turns.iter().any(|count| count.load(Relaxed) < 100) {
            receiver.recv().unwrap();
            count.fetch_add(1, Relaxed);
            work_for(Duration::from_micros(10));
            sender.send(()).unwrap();
        }
    };
    thread::scope(|scope| turns.iter().for_each(|it| _ = scope.spawn(|| borrow(it))));
}

#[test]
fn tasks_by_the_thousand_are_polled_a_few_times_a_message() {
    const TASKS: usize = if cfg!(miri) { 20 } else { 1000 };
    const EACH: usize = 10;
    let _watchdog = watchdog();
    for capacity in [0, 1, 16] {
        let (sender, receiver) = &bounded(capacity);
        let (finished, all_finished) = &unbounded();
        let repeat = async |sends| {
            for _ in 0..EACH {
                match sends {
                    true => sender.send_async(()).await.unwrap(),
                    false => receiver.recv_async().await.unwrap(),
                }
            }
            finished.send(()).unwrap();
        };
        let mut jobs: Vec<Job> = vec![Box::pin(async {
            for _ in 0..2 * TASKS {
                all_finished.recv_async().await.unwrap();
            }
        })];
        jobs.extend((0..2 * TASKS).map(|index| Box::pin(repeat(index < TASKS)) as Job));
        let polls = run(Order::Fifo, jobs);
        println!("capacity {capacity}: {polls} polls");
        assert!(polls <= 4 * TASKS * EACH);
    }
}

const RECEIVES: [fn(&Receiver<u8>) -> u8; 4] = [
    |receiver| receiver.recv().unwrap(),
    |receiver| select! { recv(receiver) -> message => message.unwrap() },
    |receiver| loop {
        match receiver.try_recv() {
            Ok(message) => break message,
            Err(_) => thread::yield_now(),
        }
    },
    |receiver| block_on(receiver.recv_async()).unwrap(),
];

const SENDS: [fn(&Sender<u8>, u8); 2] = [
    |sender, message| sender.send(message).unwrap(),
    |sender, message| block_on(sender.send_async(message)).unwrap(),
];

#[test]
fn sends_that_are_kept_but_not_polled_stop_no_thread_and_one_stops_no_task() {
    let _watchdog = watchdog();
    for (send, kept) in SENDS.into_iter().zip([20, 1]) {
        for receive in RECEIVES {
            let (sender, receiver) = full(0);
            let _kept = Vec::from_iter((0..kept).map(|_| Task::pending(sender.send_async(1))));
            thread::scope(|scope| {
                spawn_blocked(scope, || send(&sender, 2));
                assert_eq!([receive(&receiver), receive(&receiver)], [0, 2]);
            });
        }
    }
}

#[test]
fn receives_that_are_kept_but_not_polled_stop_no_thread() {
    let _watchdog = watchdog();
    for (send, receive) in SENDS
        .into_iter()
        .flat_map(|s| [0, 1].map(|r| (s, RECEIVES[r])))
    {
        for (sender, receiver) in [bounded(0), bounded(1), unbounded()] {
            let _kept = [(); 20].map(|()| Task::pending(receiver.recv_async()));
            thread::scope(|scope| {
                let both = || assert_eq!([receive(&receiver), receive(&receiver)], [1, 2]);
                spawn_blocked(scope, both);
                send(&sender, 1);
                send(&sender, 2);
            });
        }
    }
}

#[test]
fn a_call_that_begins_to_wait_wakes_one_more_task_once() {
    for capacity in [0, 1] {
        let (sender, receiver) = bounded(capacity);
        let tasks = [(); 4].map(|()| Task::pending(receiver.recv_async()));
        (0..capacity).for_each(|_| sender.send(1).unwrap());
        let mut sending = Task::pending(sender.send_async(1));
        assert!(!sending.is_woken() && sending.poll().is_pending());
        assert_eq!(
            tasks.each_ref().map(Task::is_woken),
            [true, true, false, false]
        );
    }
}

#[test]
fn threads_are_served_oldest_first() {
    let _watchdog = watchdog();
    for (sender, receiver) in [unbounded(), bounded(0), bounded(8)] {
        for receive in [RECEIVES[0], RECEIVES[1], RECEIVES[0]] {
            thread::scope(|scope| {
                let threads = [(); 6].map(|()| spawn_blocked(scope, || receive(&receiver)));
                for (number, thread) in (0..).zip(threads) {
                    sender.send(number).unwrap();
                    assert_eq!(thread.join().unwrap(), number);
                }
            });
        }
    }
    for (sender, receiver) in [bounded(0), full(0)] {
        let (sender, first) = (&sender, sender.len() as u8);
        thread::scope(|scope| {
            let send = |number| spawn_blocked(scope, move || sender.send(number).unwrap());
            for (number, thread) in (0..).zip(Vec::from_iter((first..7).map(send))) {
                assert_eq!(receiver.recv(), Ok(number));
                thread.join().unwrap();
            }
        });
    }
}

/// A receive that has been woken and then beaten to its message, six times.
fn owed<'a>(sender: &Sender<u8>, receiver: &'a Receiver<u8>) -> Task<RecvFut<'a, u8>> {
    let mut task = Task::pending(receiver.recv_async());
    for _ in 0..6 {
        sender.try_send(0).unwrap();
        assert_eq!(receiver.try_recv(), Ok(0));
        assert!(task.is_woken() && task.poll().is_pending());
    }
    task
}

#[test]
fn a_waiter_that_is_owed_a_message_keeps_its_place() {
    for (sender, receiver) in [unbounded(), bounded(0), bounded(4)] {
        let first = owed(&sender, &receiver);
        let others = [(); 3].map(|()| Task::pending(receiver.recv_async()));
        sender.try_send(1).unwrap();
        assert!(!others.iter().any(Task::is_woken));
        let newcomer = Task::pending(receiver.recv_async());
        assert!(newcomer.is_woken());
        assert_eq!(first.finish(), Ok(1));
    }
}

#[test]
fn a_waiter_that_is_owed_a_message_goes_before_one_that_is_woken_with_it() {
    let (sender, receiver) = unbounded();
    let first = owed(&sender, &receiver);
    let mut other = Task::pending(receiver.recv_async());
    sender.send_batch([1, 2]).unwrap();
    assert_eq!(receiver.try_recv(), Ok(1));
    assert!(other.is_woken() && other.poll().is_pending());
    assert_eq!(first.finish(), Ok(2));
    assert!(other.poll().is_pending());
    sender.send(3).unwrap();
    assert_eq!(other.finish(), Ok(3));
}

#[test]
fn other_calls_take_all_but_what_is_owed() {
    let (sender, receiver) = unbounded();
    let _kept = owed(&sender, &receiver);
    sender.send_batch(1..=200).unwrap();
    let poll_a_new_one = || poll_with(&mut receiver.recv_async(), Waker::noop());
    (1..200).for_each(|number| assert_eq!(poll_a_new_one(), Poll::Ready(Ok(number))));
    // Not even futures that are each polled only once are kept from the last.
    assert_eq!(poll_a_new_one(), Poll::Pending);
    assert_eq!(poll_a_new_one(), Poll::Ready(Ok(200)));
}

#[test]
fn a_future_that_is_owed_a_message_and_not_polled_costs_one_task_one_poll() {
    let (sender, receiver) = unbounded();
    let _kept = owed(&sender, &receiver);
    sender.send(1).unwrap();
    assert_eq!(Task::pending(receiver.recv_async()).finish(), Ok(1));
    sender.send(2).unwrap();
    let at_once = poll_with(&mut receiver.recv_async(), Waker::noop());
    assert_eq!(at_once, Poll::Ready(Ok(2)));
}

#[test]
fn no_thread_defers_to_a_task() {
    let _watchdog = watchdog();
    for &receive in &RECEIVES[..3] {
        let (sender, receiver) = unbounded();
        let _kept = owed(&sender, &receiver);
        sender.send(1).unwrap();
        assert_eq!(receive(&receiver), 1);
    }
    let ((sender, receiver), (_, always_ready)) = (unbounded(), unbounded::<u8>());
    let _kept = owed(&sender, &receiver);
    sender.send(1).unwrap();
    select_biased! {
        recv(receiver) -> message => assert_eq!(message, Ok(1)),
        recv(always_ready) -> _ => panic!("it passed over the first arm"),
    }
}

#[test]
fn a_biased_select_never_quits_beside_a_backlog() {
    let _watchdog = watchdog();
    for round in 0..if cfg!(miri) { 4 } else { 300 } {
        let ((jobs, data), (stop, quit)) = (unbounded(), bounded::<()>(round % 2));
        let work = |has_default| loop {
            let quits = match has_default {
                false => select_biased! { recv(data) -> _ => false, recv(quit) -> _ => true },
                true => select_biased! {
                    recv(data) -> _ => false,
                    recv(quit) -> _ => true,
                    default => false,
                },
            };
            if quits {
                return assert!(data.is_empty());
            }
        };
        thread::scope(|scope| {
            (0..4).for_each(|index| _ = scope.spawn(move || work(index == 3 && round % 10 < 2)));
            (0..100).for_each(|number| jobs.send(number).unwrap());
            drop(stop);
        });
    }
}

#[test]
fn force_send_displaces_the_oldest_while_a_selected_send_holds_room() {
    let (sender, receiver) = bounded(4);
    sender.send_batch(1..=3).unwrap();
    let mut select = Select::new();
    select.send(&sender);
    let selected = select.select();
    let displaced = sender.force_send(4);
    selected.send(&sender, 5).unwrap();
    assert_eq!(displaced, Ok(Some(1)));
    assert!(receiver.try_iter().eq(2..=5));
}
