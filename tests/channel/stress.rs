//! Many threads at once, each choosing among all the ways to send or receive.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use futures_lite::future::{block_on, poll_once};
use hazq::channel::*;

use crate::both_kinds;
use common::watchdog;

const BRIEF: Duration = Duration::from_micros(30);

fn send_somehow<T: Copy>(sender: &Sender<T>, message: T, random: &mut Rng) {
    while !match random.u8(..8) {
        0 => sender.send(message).is_ok(),
        1 => sender.try_send(message).is_ok(),
        2 => sender.send_timeout(message, BRIEF).is_ok(),
        3 => block_on(sender.send_async(message)).is_ok(),
        4 => select! { send(sender, message) -> sent => sent.is_ok() },
        5 => select! {
            send(sender, message) -> sent => sent.is_ok(),
            send(sender, message) -> sent => sent.is_ok(),
            default(BRIEF) => false,
        },
        6 => sender.send_batch([message]).is_ok(),
        _ => {
            let mut future = sender.send_async(message);
            block_on(poll_once(&mut future)).is_some() || future.into_inner().is_none()
        }
    } {}
}

fn receive_somehow<T>(receiver: &Receiver<T>, random: &mut Rng) -> T {
    loop {
        let received = match random.u8(..8) {
            0 => receiver.recv().ok(),
            1 => receiver.try_recv().ok(),
            2 => receiver.recv_timeout(BRIEF).ok(),
            3 => block_on(receiver.recv_async()).ok(),
            4 => select! { recv(receiver) -> message => message.ok() },
            5 => select! {
                recv(receiver) -> message => message.ok(),
                recv(after(BRIEF)) -> _ => None,
            },
            6 => {
                let mut select = Select::new();
                select.recv(receiver);
                select.ready();
                receiver.try_recv().ok()
            }
            _ => block_on(poll_once(receiver.recv_async())).and_then(Result::ok),
        };
        if let Some(message) = received {
            return message;
        }
    }
}

/// No handle is dropped and each thread has a fixed share, so a lost wake-up is a hang.
#[test]
fn every_message_arrives_once_and_in_its_senders_order() {
    const THREADS: u64 = 4;
    const EACH: u64 = 3000;
    let _watchdog = watchdog();
    for (sender, receiver) in &[
        unbounded(),
        bounded(0),
        bounded(1),
        bounded(3),
        bounded(100),
    ] {
        let send = |id| {
            let random = &mut Rng::with_seed(id);
            (0..EACH).for_each(|number| send_somehow(sender, (id, number), random));
        };
        let receive = |id| {
            let random = &mut Rng::with_seed(THREADS + id);
            Vec::from_iter((0..EACH).map(|_| receive_somehow(receiver, random)))
        };
        let shares = thread::scope(|scope| {
            let receivers = Vec::from_iter((0..THREADS).map(|id| {
                scope.spawn(move || send(id));
                scope.spawn(move || receive(id))
            }));
            Vec::from_iter(receivers.into_iter().map(|thread| thread.join().unwrap()))
        });
        for (share, id) in shares
            .iter()
            .flat_map(|s| (0..THREADS).map(move |id| (s, id)))
        {
            let from_one_sender = share.iter().filter(|message| message.0 == id);
            assert!(from_one_sender.is_sorted());
        }
        let mut all = shares.concat();
        all.sort_unstable();
        let sent = (0..THREADS).flat_map(|id| (0..EACH).map(move |number| (id, number)));
        assert!(all.into_iter().eq(sent));
    }
}

#[test]
fn a_thread_that_has_sent_always_finds_a_message_and_then_room() {
    let _watchdog = watchdog();
    for (sender, receiver) in both_kinds(4) {
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for number in 0..100_000 {
                        sender.try_send(number).unwrap();
                        receiver.try_recv().unwrap();
                    }
                });
            }
        });
    }
}

#[test]
fn racing_senders_fill_the_channel_exactly() {
    let _watchdog = watchdog();
    for capacity in (1..3000).step_by(61) {
        let (sender, receiver) = bounded(capacity);
        let start = Barrier::new(4);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    start.wait();
                    while sender.try_send(()).is_ok() {}
                });
            }
        });
        assert_eq!(receiver.try_iter().count(), capacity);
    }
}
