//! `select!` and `Select`. `scripts/crossbeam-channel` runs many more tests of them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Wake;
use std::thread;
use std::time::{Duration, Instant};

use hazq::channel::*;

use crate::blocked::{Thread, spawn_blocked};
use crate::task::{Task, poll_with};
use crate::{both_kinds, full};
use common::{Drops, heap, watchdog};

#[test]
fn each_ready_operation_has_the_same_chance_unless_it_is_biased() {
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..16).map(|_| unbounded()).unzip();
    for (mut select, least) in [
        (Select::new(), [800; 3]),
        (Select::new_biased(), [3000, 0, 0]),
    ] {
        senders[1..4]
            .iter()
            .for_each(|it| it.send_batch([(); 3000]).unwrap());
        receivers
            .iter()
            .for_each(|receiver| _ = select.recv(receiver));
        let mut hits = [0; 3];
        for _ in 0..3000 {
            let operation = select.select();
            let index = operation.index();
            operation.recv(&receivers[index]).unwrap();
            hits[index - 1] += 1;
        }
        assert!((0..3).all(|at| hits[at] >= least[at]), "{hits:?}");
    }
}

#[test]
fn it_sleeps_until_any_operation_can_proceed() {
    let _watchdog = watchdog();
    let ((input, received), (output, drained)) = (unbounded(), full(0));
    let (meeting, met) = bounded(0);
    let selector = Thread::current();
    thread::scope(|scope| {
        scope.spawn(|| {
            selector.await_sleep();
            input.send(1).unwrap();
            selector.await_sleep();
            meeting.send(2).unwrap();
            selector.await_sleep();
            assert_eq!(drained.recv(), Ok(0));
        });
        let mut events = [(); 3].map(|()| {
            select! {
                recv(received) -> message => message.unwrap(),
                recv(met) -> message => message.unwrap(),
                send(output, 9) -> sent => sent.map(|()| 3).unwrap(),
            }
        });
        events.sort_unstable();
        assert_eq!(events, [1, 2, 3]);
    });
}

#[test]
fn a_selected_operation_cannot_be_taken_away() {
    let (sender, receiver) = bounded(2);
    sender.send(1).unwrap();
    let (mut sends, mut receives) = (Select::new(), Select::new());
    sends.send(&sender);
    receives.recv(&receiver);
    let send = sends.select();
    assert_eq!(sender.try_send(9), Err(TrySendError::Full(9)));
    assert!(sends.try_select().is_err() && sends.try_ready().is_err());
    let receive = receives.select();
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    // Neither holds up what comes after it.
    assert_eq!(sender.try_send(2), Ok(()));
    assert_eq!(receiver.try_recv(), Ok(2));
    assert_eq!(
        (send.send(&sender, 3), receive.recv(&receiver)),
        (Ok(()), Ok(1))
    );
    assert!(receiver.try_iter().eq([3]));
}

#[test]
fn an_operation_that_is_not_completed_panics_and_leaks_nothing() {
    let drops = Drops::default();
    let ((sender, receiver), (_, stranger)) = (full(drops.token()), unbounded::<u8>());
    let mut select = Select::new();
    let index = select.recv(&receiver);
    let operation = select.select();
    assert!(catch_unwind(AssertUnwindSafe(|| operation.recv(&stranger))).is_err());

    select.remove(index);
    select.send(&sender);
    let operation = select.select();
    let waiting = Task::pending(sender.send_async(drops.token()));
    assert!(catch_unwind(AssertUnwindSafe(|| drop(operation))).is_err());
    assert!(waiting.finish().is_ok());
    drop(select);
    drop((sender, receiver));
    assert_eq!(drops.count(), 2);
}

#[test]
fn a_message_is_never_dropped_on_a_thread_that_only_selected_it() {
    let shared = Rc::new(());
    let (sender, receiver) = full(Rc::clone(&shared));
    let mut select = Select::new();
    select.recv(&receiver);
    thread::scope(|scope| assert!(scope.spawn(move || drop(select.select())).join().is_err()));
    assert_eq!(Rc::strong_count(&shared), 2);
    drop((sender, receiver));
    assert_eq!(Rc::strong_count(&shared), 1);
}

#[test]
fn a_select_hands_on_the_wake_ups_that_it_does_not_use() {
    let _watchdog = watchdog();
    for commits in [true, false] {
        let [(first, wanted), (second, spurned)] = both_kinds(1);
        thread::scope(|scope| {
            spawn_blocked(scope, || {
                let mut select = Select::new_biased();
                let _ = (select.recv(&wanted), select.recv(&spurned));
                match commits {
                    true => assert_eq!(select.select().recv(&wanted), Ok(1)),
                    false => assert_eq!(select.ready(), 0),
                }
            });
            spawn_blocked(scope, || assert_eq!(spurned.recv(), Ok(2)));
            first.send(1).unwrap();
            second.send(2).unwrap();
        });
    }
}

#[test]
fn time_limits_hold_and_a_disconnection_is_ready() {
    const WAIT: Duration = Duration::from_millis(5);
    let _watchdog = watchdog();
    for (sender, receiver) in [unbounded::<u8>(), bounded(1), bounded(0)] {
        let mut select = Select::new();
        let _ = (select.recv(&receiver), select.recv(&receiver));
        let start = Instant::now();
        assert_eq!(select.try_select().err(), Some(TrySelectError));
        assert_eq!(select.select_timeout(WAIT).err(), Some(SelectTimeoutError));
        assert_eq!(
            select.ready_deadline(start + 2 * WAIT),
            Err(ReadyTimeoutError)
        );
        assert!(start.elapsed() >= 2 * WAIT);
        drop(sender);
        let operation = select.select_timeout(Duration::MAX).unwrap();
        assert_eq!(operation.recv(&receiver), Err(RecvError));
    }
}

#[test]
fn messages_of_any_size_and_alignment_arrive() {
    #[derive(Debug, PartialEq)]
    #[repr(align(128))]
    struct Aligned(u8);
    let ((_a, large), (_b, aligned)) = (full([7_u8; 999]), full(Aligned(8)));
    for _ in 0..2 {
        select! {
            recv(large) -> message => assert_eq!(message, Ok([7; 999])),
            recv(aligned) -> message => assert_eq!(message, Ok(Aligned(8))),
        }
    }
}

#[test]
fn an_arm_may_change_what_owns_its_channel() {
    struct Actor {
        output: Sender<u8>,
        count: u8,
    }
    impl Actor {
        fn next(&mut self) -> u8 {
            self.count += 1;
            self.count
        }
    }
    let (output, mut input) = bounded(1);
    let mut actor = Actor { output, count: 0 };
    let mut log = Vec::new();
    loop {
        select_biased! {
            recv(input) -> message => {
                log.extend(message);
                input = never();
            }
            send(actor.output, actor.next()) -> sent => if sent.is_err() { break },
        }
    }
    assert_eq!((log, actor.count), (vec![1], 2));
}

#[test]
fn the_macro_allocates_only_for_a_threads_first_sleep() {
    let (sender, receiver) = bounded(1);
    let round = || {
        for expected in [1, 2] {
            select! {
                send(sender, 2) -> _ => assert_eq!(expected, 1),
                recv(receiver) -> message => assert_eq!(message, Ok(expected)),
            }
        }
        select! {
            recv(receiver) -> _ => unreachable!(),
            default(Duration::from_millis(50)) => {}
        }
    };
    round();
    assert_eq!(heap::calls_during(round), 0);
}

#[test]
fn a_waker_whose_panic_panics_when_dropped_leaves_no_offer_behind() {
    struct Payload;
    impl Drop for Payload {
        fn drop(&mut self) {
            panic!("the payload's destructor");
        }
    }
    struct Panicking(AtomicBool);
    impl Wake for Panicking {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
            resume_unwind(Box::new(Payload));
        }
    }

    let _watchdog = watchdog();
    let (meeting, met) = bounded::<u8>(0);
    let (sender, receiver) = full(0);
    let _kept = Task::pending(sender.send_async(1));
    let (mut send, waker) = (sender.send_async(2), Arc::new(Panicking(false.into())));
    assert!(poll_with(&mut send, &Arc::clone(&waker).into()).is_pending());
    assert_eq!(receiver.recv(), Ok(0));

    // It posts its offer, and then wakes the second send because the first does not run.
    let mut select = Select::new_biased();
    select.recv(&met);
    select.recv(&receiver);
    while !waker.0.load(SeqCst) {
        assert!(select.select_timeout(Duration::from_millis(20)).is_err());
    }
    assert_eq!(meeting.try_send(3), Err(TrySendError::Full(3)));
}

#[test]
fn tasks_sleep_while_a_selected_send_holds_the_only_room() {
    let (sender, receiver) = bounded(1);
    let mut select = Select::new();
    select.send(&sender);
    let selected = select.select();
    let [kept, receive] = [(); 2].map(|()| Task::pending(receiver.recv_async()));
    let send = Task::pending(sender.send_async(2));
    let slept = !send.is_woken();
    selected.send(&sender, 1).unwrap();
    assert!(slept && kept.is_woken());

    // The first receive is never polled, so the second is woken for the sender's sake.
    assert_eq!(receive.finish(), Ok(1));
    assert_eq!(send.finish(), Ok(()));
}
