//! What happens when one end goes away.

use std::panic::catch_unwind;
use std::sync::Barrier;
use std::thread;

use hazq::channel::*;

use crate::blocked::spawn_blocked;
use crate::task::Task;
use crate::{assert_leaks_nothing, both_kinds, full};
use common::{Drops, Token, watchdog};

#[test]
fn only_the_last_handle_disconnects() {
    for (sender, receiver) in both_kinds(2) {
        drop((sender.clone(), receiver.clone()));
        sender.send(1).unwrap();
        assert!(!receiver.is_disconnected());
        drop(sender);
        assert!(receiver.is_disconnected());
        assert_eq!(receiver.recv(), Ok(1));
        assert_eq!(receiver.recv(), Err(RecvError));
    }
}

#[test]
fn every_message_arrives_before_the_disconnection() {
    let _watchdog = watchdog();
    for (sender, receiver) in (0..150).flat_map(|_| both_kinds(60)) {
        for sender in vec![sender; 3] {
            thread::spawn(move || (0..20).for_each(|number| sender.try_send(number).unwrap()));
        }
        let mut received = 0;
        loop {
            match receiver.try_recv() {
                Ok(_) => received += 1,
                Err(TryRecvError::Empty) => thread::yield_now(),
                Err(TryRecvError::Disconnected) => break,
            }
        }
        assert_eq!(received, 60);
    }
}

#[test]
fn a_weak_sender_keeps_neither_the_channel_connected_nor_its_messages() {
    crate::assert_leaks_nothing(|| {
        let drops = Drops::default();
        let (sender, receiver) = unbounded();
        let weak = sender.downgrade().clone();
        let upgraded = weak.upgrade().unwrap();
        assert_eq!(receiver.sender_count(), 2);
        drop(sender);
        upgraded.send(drops.token()).unwrap();
        drop(upgraded);
        assert!(receiver.is_disconnected() && weak.upgrade().is_none());
        drop(receiver);
        assert!(drops.count() == 1 && weak.upgrade().is_none());
    });
}

#[test]
fn disconnection_wakes_every_receiver() {
    let _watchdog = watchdog();
    let (sender, receiver) = unbounded::<u8>();
    thread::scope(|scope| {
        for _ in 0..12 {
            spawn_blocked(scope, || assert_eq!(receiver.recv(), Err(RecvError)));
        }
        let task = Task::pending(receiver.recv_async());
        drop(sender);
        assert_eq!(task.finish(), Err(RecvError));
    });
}

#[test]
fn disconnection_returns_every_waiting_senders_message() {
    let _watchdog = watchdog();
    let (sender, receiver) = full(0);
    let sender = &sender;
    thread::scope(|scope| {
        for number in 1..=12 {
            spawn_blocked(scope, move || {
                assert_eq!(sender.send(number), Err(SendError(number)))
            });
        }
        let task = Task::pending(sender.send_async(13));
        drop(receiver);
        assert_eq!(task.finish(), Err(SendError(13)));
    });
}

#[test]
fn the_last_receiver_drops_the_queued_messages() {
    for (sender, receiver) in both_kinds(1000) {
        let drops = Drops::default();
        (0..1000).for_each(|_| sender.send(drops.token()).unwrap());
        drop(receiver.clone());
        assert_eq!(drops.count(), 0);
        drop(receiver);
        assert_eq!((drops.count(), sender.len()), (1000, 0));
        assert!(
            sender
                .try_send(drops.token())
                .unwrap_err()
                .is_disconnected()
        );
    }
}

#[test]
fn a_message_that_owns_a_sender_does_not_keep_the_channel_alive() {
    struct Request(#[expect(dead_code)] (Sender<Request>, Token));
    let drops = Drops::default();
    let (sender, receiver) = unbounded();
    sender
        .send(Request((sender.clone(), drops.token())))
        .unwrap();
    drop((sender, receiver));
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_destructor_that_panics_stops_neither_the_others_nor_the_disconnection() {
    struct Fragile(Option<Sender<Fragile>>, #[expect(dead_code)] Token);
    impl Drop for Fragile {
        fn drop(&mut self) {
            if let Some(sender) = &self.0 {
                let refused = sender.send(Fragile(None, Drops::default().token()));
                panic!("the third message, whose own send gave {refused:?}");
            }
        }
    }
    for (sender, receiver) in both_kinds(100) {
        let drops = Drops::default();
        for number in 1..=100 {
            let message = Fragile((number == 3).then(|| sender.clone()), drops.token());
            sender.send(message).unwrap();
        }
        let panic = catch_unwind(|| drop(receiver)).unwrap_err();
        assert!(panic.downcast::<String>().unwrap().contains("SendError"));
        assert_eq!(drops.count(), 100);
        drop(sender);
        assert_eq!(drops.count(), 100);
    }
}

#[test]
fn first_sends_that_race_the_receivers_drop_leak_nothing() {
    fn race(rounds: usize) {
        let drops = Drops::default();
        let start = Barrier::new(3);
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..rounds).flat_map(|_| both_kinds(2)).unzip();
        thread::scope(|scope| {
            let send = || {
                for sender in &senders {
                    start.wait();
                    let _ = sender.try_send(drops.token());
                }
            };
            let threads = [scope.spawn(send), scope.spawn(send)];
            for receiver in receivers {
                start.wait();
                drop(receiver);
            }
            // Unlike the end of the scope, this also waits for thread-local destructors.
            threads
                .into_iter()
                .for_each(|thread| thread.join().unwrap());
        });
        assert_eq!(drops.count(), 2 * senders.len());
    }
    assert_leaks_nothing(|| race(1000));
}

#[test]
fn many_destructors_that_panic_make_one_panic() {
    struct Fragile(usize, #[expect(dead_code)] Token);
    impl Drop for Fragile {
        fn drop(&mut self) {
            std::panic::panic_any(self.0);
        }
    }
    for (sender, receiver) in both_kinds(3) {
        let drops = Drops::default();
        (1..=3).for_each(|number| sender.send(Fragile(number, drops.token())).unwrap());
        let panic = catch_unwind(|| drop(receiver)).unwrap_err();
        assert_eq!((panic.downcast_ref(), drops.count()), (Some(&1_usize), 3));
    }
}

#[test]
fn closing_wakes_both_ends_and_keeps_what_was_sent() {
    let _watchdog = watchdog();
    let (sender, receiver) = full(1);
    let sending = Task::pending(sender.send_async(2));
    assert!(receiver.close() && !receiver.close() && !sender.close());
    assert_eq!(sending.finish(), Err(SendError(2)));
    assert!(sender.is_disconnected() && receiver.iter().eq([1]));

    for (sender, receiver) in [unbounded::<u8>(), bounded(1), bounded(0)] {
        let task = Task::pending(receiver.recv_async());
        thread::scope(|scope| {
            spawn_blocked(scope, || assert_eq!(receiver.recv(), Err(RecvError)));
            assert!(sender.close());
        });
        assert_eq!(task.finish(), Err(RecvError));
    }
}

#[test]
fn closing_and_then_draining_misses_no_accepted_message() {
    let _watchdog = watchdog();
    for (sender, receiver) in (0..30).flat_map(|_| [unbounded(), bounded(8), bounded(0)]) {
        thread::scope(|scope| {
            let send = || (0..5000).take_while(|_| sender.send(()).is_ok()).count();
            let senders = [scope.spawn(send), scope.spawn(send)];
            let early = receiver.iter().take(20).count();
            receiver.close();
            let received = early + receiver.drain().len();
            let accepted: usize = senders.map(|it| it.join().unwrap()).iter().sum();
            assert_eq!(received, accepted);
        });
    }
}
