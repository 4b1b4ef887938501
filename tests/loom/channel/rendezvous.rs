//! Capacity 0. Handles are kept until the race is over, unless dropping them is the race.

use std::task::Poll;

use super::{both, poll_against, poll_once};
use crate::channel::{SendError, bounded, select};
use crate::models::Depth::Exhaustive;
use crate::models::assert_outcomes;
use crate::sync::thread;

#[test]
fn two_threads_meet() {
    assert_outcomes(Exhaustive, [Some(1)], || {
        let (sender, receiver) = bounded(0);
        let send = move || (sender.send(1).unwrap(), sender);
        both(send, move || (receiver.recv().ok(), receiver)).1.0
    });
}

#[test]
fn a_thread_meets_a_receiving_task() {
    assert_outcomes(Exhaustive, [true, false], || {
        let (sender, receiver) = bounded(0);
        let mut receiving = receiver.recv_async();
        let offer = move || {
            let mut sending = sender.into_send_async(1);
            assert!(poll_once(&mut sending).0.is_pending());
            sending
        };
        let (received, at_once) = poll_against(&mut receiving, offer);
        assert_eq!(received, Ok(1));
        at_once
    });
}

#[test]
fn a_cancelled_send_is_received_or_handed_back() {
    assert_outcomes(Exhaustive, [(Some(1), None), (None, Some(1))], || {
        let (sender, receiver) = bounded(0);
        let mut sending = sender.send_async(1);
        assert!(poll_once(&mut sending).0.is_pending());
        let receiving = thread::spawn(move || (receiver.try_recv().ok(), receiver));
        (sending.into_inner(), receiving.join().unwrap().0)
    });
}

#[test]
fn a_cancelled_receive_leaves_what_was_accepted() {
    assert_outcomes(Exhaustive, [true, false], || {
        let (sender, receiver) = bounded(0);
        let mut receiving = receiver.recv_async();
        assert!(poll_once(&mut receiving).0.is_pending());
        let sending = thread::spawn(move || (sender.try_send(1).is_ok(), sender));
        drop(receiving);
        let (sent, _sender) = sending.join().unwrap();
        assert_eq!(receiver.try_recv().is_ok(), sent);
        sent
    });
}

#[test]
fn a_receive_that_is_cancelled_after_a_promise_leaves_the_message() {
    assert_outcomes(Exhaustive, [true, false], || {
        let (sender, receiver) = bounded(0);
        let mut receiving = receiver.recv_async();
        assert!(poll_once(&mut receiving).0.is_pending());
        let sending = thread::spawn(move || {
            let sent = select! { send(sender, 1) -> sent => sent.is_ok(), default => false };
            (sent, sender)
        });
        drop(receiving);
        let (sent, _sender) = sending.join().unwrap();
        assert_eq!(
            poll_once(&mut receiver.recv_async()).0 == Poll::Ready(Ok(1)),
            sent
        );
        sent
    });
}

#[test]
fn a_selected_send_meets_a_receiving_task() {
    assert_outcomes(Exhaustive, [true, false], || {
        let (sender, receiver) = bounded(0);
        let mut receiving = receiver.into_recv_async();
        let sending = thread::spawn(move || (select! { send(sender, 1) -> it => it }, sender));
        let (first, task) = poll_once(&mut receiving);
        let (sent, _sender) = sending.join().unwrap();
        let at_once = first.is_ready();
        assert!(sent.is_ok() && (at_once || task.is_woken()));
        let last = if at_once {
            first
        } else {
            poll_once(&mut receiving).0
        };
        assert_eq!(last, Poll::Ready(Ok(1)));
        at_once
    });
}

#[test]
fn a_disconnection_hands_a_waiting_senders_message_back() {
    assert_outcomes(Exhaustive, [Some(1)], || {
        let (sender, receiver) = bounded(0);
        let sending = thread::spawn(move || (sender.send(1), sender));
        drop(receiver);
        sending.join().unwrap().0.err().map(SendError::into_inner)
    });
}
