//! The channel over the real queues. Those over the linked queue are too large to be exhaustive.

use std::rc::Rc;
use std::sync::Arc;

use super::{full, poll_against, used};
use crate::channel::{
    RecvError, SendError, TryRecvError, TrySendError, bounded_for_threads, unbounded,
};
use crate::models::Depth::{Exhaustive, ThreePreemptions};
use crate::models::assert_outcomes;
use crate::sync::{UnsafeCell, thread};

#[test]
fn a_send_wakes_a_blocked_receiver() {
    assert_outcomes(ThreePreemptions, [Some(1)], || {
        let (sender, receiver) = used(unbounded());
        let receiving = thread::spawn(move || (receiver.recv().ok(), receiver));
        sender.try_send(1).unwrap();
        receiving.join().unwrap().0
    });
}

#[test]
fn a_receive_wakes_a_blocked_sender() {
    assert_outcomes(Exhaustive, [Some(2)], || {
        let (sender, receiver) = full();
        let sending = thread::spawn(move || (sender.send(2), sender));
        assert_eq!(receiver.try_recv(), Ok(1));
        assert_eq!(sending.join().unwrap().0, Ok(()));
        receiver.try_recv().ok()
    });
}

#[test]
fn a_send_wakes_a_receiving_task() {
    assert_outcomes(ThreePreemptions, [true, false], || {
        let (sender, receiver) = used(unbounded());
        let send = move || (sender.try_send(1), sender);
        let (received, at_once) = poll_against(receiver.recv_async(), send);
        assert_eq!(received, Ok(1));
        at_once
    });
}

#[test]
fn a_receive_wakes_a_sending_task() {
    assert_outcomes(Exhaustive, [true, false], || {
        let (sender, receiver) = full();
        let receive = move || (receiver.try_recv(), receiver);
        let (sent, at_once) = poll_against(sender.send_async(2), receive);
        assert_eq!(sent, Ok(()));
        at_once
    });
}

#[test]
fn dropping_the_sender_wakes_a_receiver() {
    assert_outcomes(ThreePreemptions, [true, false], || {
        let (sender, receiver) = used(unbounded());
        let (received, at_once) = poll_against(receiver.recv_async(), move || drop(sender));
        assert_eq!(received, Err(RecvError));
        at_once
    });
}

#[test]
fn dropping_the_receiver_wakes_a_sender() {
    assert_outcomes(Exhaustive, [Some(2)], || {
        let (sender, receiver) = full();
        let sending = thread::spawn(move || (sender.send(2), sender));
        drop(receiver);
        sending.join().unwrap().0.err().map(SendError::into_inner)
    });
}

#[test]
fn two_senders_race_for_the_last_place() {
    assert_outcomes(Exhaustive, [1, 2], || {
        let (sender, receiver) = bounded_for_threads(1, 2);
        let rival = sender.clone();
        let rival = thread::spawn(move || (rival.try_send(1), rival));
        let results = [sender.try_send(2), rival.join().unwrap().0];
        let winner = receiver.try_recv().unwrap();
        assert!(results.contains(&Ok(())));
        assert!(results.contains(&Err(TrySendError::Full(3 - winner))));
        winner
    });
}

#[test]
fn what_was_sent_arrives_before_the_disconnection() {
    assert_outcomes(ThreePreemptions, [true, false], || {
        let (sender, receiver) = unbounded();
        let last = sender.clone();
        let sending = thread::spawn(move || sender.try_send(1).unwrap());
        drop(last);
        let early = receiver.try_recv();
        sending.join().unwrap();
        if early != Ok(1) {
            assert_eq!(early, Err(TryRecvError::Empty));
            assert_eq!(receiver.try_recv(), Ok(1));
        }
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
        early.is_ok()
    });
}

#[test]
fn a_send_that_races_the_last_receiver_is_refused_or_dropped() {
    assert_outcomes(Exhaustive, [true, false], || {
        let (sender, receiver) = bounded_for_threads(1, 2);
        let message = Arc::new(());
        let dropping = thread::spawn(move || drop(receiver));
        let sent = sender.try_send(Arc::clone(&message)).is_ok();
        dropping.join().unwrap();
        assert_eq!(Arc::strong_count(&message), 1, "while the sender lives");
        sent
    });
}

#[test]
fn a_disconnection_comes_after_all_that_the_senders_did() {
    assert_outcomes(Exhaustive, [true, false], || {
        let (sender, receiver) = used(unbounded());
        let work = Rc::new(UnsafeCell::new(()));
        let (last, done) = (sender.clone(), Rc::clone(&work));
        let other = thread::spawn(move || {
            done.with_mut(|_| ());
            drop(sender);
        });
        drop(last);
        let disconnected = receiver.try_recv() == Err(TryRecvError::Disconnected);
        if disconnected {
            work.with(|_| ());
        }
        other.join().unwrap();
        disconnected
    });
}

#[test]
fn a_send_that_races_a_close_is_refused_or_drained() {
    assert_outcomes(Exhaustive, [true, false], || {
        let (sender, receiver) = bounded_for_threads(1, 2);
        let sending = thread::spawn(move || (sender.try_send(1).is_ok(), sender));
        assert!(receiver.close());
        let drained = receiver.drain().len();
        let sent = sending.join().unwrap().0;
        assert_eq!(drained, usize::from(sent));
        sent
    });
}

#[test]
fn a_batch_wakes_a_receiving_task() {
    assert_outcomes(ThreePreemptions, [true, false], || {
        let (sender, receiver) = used(unbounded());
        let send = move || (sender.send_batch([1, 2]).is_ok(), sender);
        let (received, at_once) = poll_against(receiver.recv_async(), send);
        assert_eq!(received, Ok(1));
        at_once
    });
}
