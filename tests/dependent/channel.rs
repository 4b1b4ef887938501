use std::time::{Duration, Instant};

use hazq::channel::{Receiver, Sender, TryRecvError, after, bounded, select, tick, unbounded};
use loom::future::block_on;
use loom::thread;

use crate::{RACE, assert_fails, assert_outcomes, hand_over, race, share};

type Kind = fn() -> (Sender<u8>, Receiver<u8>);
type Wait = fn(&Receiver<u8>) -> Option<u8>;

const BUFFERED: [Kind; 2] = [unbounded, || bounded(1)];
const KINDS: [Kind; 3] = [unbounded, || bounded(1), || bounded(0)];
const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn a_blocking_hand_over_passes() {
    for kind in KINDS {
        assert_outcomes([true], move || {
            let (sender, receiver) = kind();
            hand_over(move || (sender.send(1), sender), || receiver.recv().is_ok())
        });
    }
}

#[test]
fn an_async_hand_over_passes() {
    for kind in KINDS {
        assert_outcomes([true], move || {
            let (sender, receiver) = kind();
            let send = move || (block_on(sender.send_async(1)), sender);
            hand_over(send, || block_on(receiver.recv_async()).is_ok())
        });
    }
}

#[test]
fn a_race_between_is_empty_and_a_receive_fails() {
    for kind in BUFFERED {
        for (reason, blocks) in [("it was not empty", false), ("deadlock", true)] {
            assert_fails(reason, move || {
                let (sender, receiver) = kind();
                sender.send(1).unwrap();
                let careless = move || match (receiver.is_empty(), blocks) {
                    (true, _) => 0,
                    (false, true) => receiver.recv().unwrap(),
                    (false, false) => receiver.try_recv().expect("it was not empty"),
                };
                race(careless.clone(), careless)
            });
        }
    }
}

#[test]
fn a_send_that_need_not_wait_does_not_follow_a_receive() {
    assert_fails(RACE, || {
        let (sender, receiver) = bounded(2);
        let flag = share(loom::sync::atomic::AtomicBool::new(false));
        let order = std::sync::atomic::Ordering::Relaxed;
        sender.send(1).unwrap();
        let receive = move || (receiver.recv(), flag.0.store(true, order), receiver);
        hand_over(receive, || flag.1.load(order) && sender.send(2).is_ok())
    });
}

#[test]
fn a_send_that_waits_follows_the_receive() {
    for capacity in [0, 1] {
        assert_outcomes([true], move || {
            let (sender, receiver) = bounded(capacity);
            (0..capacity).for_each(|_| sender.send(1).unwrap());
            hand_over(
                move || (receiver.recv(), receiver),
                || sender.send(2).is_ok(),
            )
        });
    }
}

#[test]
fn a_disconnection_follows_every_sender() {
    for kind in KINDS {
        assert_outcomes([true], move || {
            let (sender, receiver) = kind();
            let last = sender.clone();
            let disconnected = || (drop(last), receiver.recv().is_err()).1;
            hand_over(move || drop(sender), disconnected)
        });
    }
}

#[test]
fn dropping_a_handle_is_a_step() {
    assert_outcomes([1, 2], || {
        let (sender, _receiver) = unbounded::<u8>();
        let other = sender.clone();
        race(|| sender.sender_count(), move || drop(other)).0
    });
}

#[test]
fn two_senders_arrive_in_either_order() {
    for kind in KINDS {
        assert_outcomes([vec![1, 2], vec![2, 1]], move || {
            let (sender, receiver) = kind();
            for (sender, message) in [(sender.clone(), 1), (sender, 2)] {
                thread::spawn(move || sender.send(message).unwrap());
            }
            Vec::from_iter(receiver)
        });
    }
}

#[test]
fn a_stream_gets_through_a_full_channel() {
    for kind in KINDS {
        assert_outcomes([vec![1, 2, 3]], move || {
            let (sender, receiver) = kind();
            thread::spawn(move || (1..=3).try_for_each(|message| sender.send(message)));
            Vec::from_iter(receiver)
        });
    }
}

#[test]
fn a_select_takes_either_message() {
    for kind in KINDS {
        assert_outcomes([1, 2], move || {
            let [first, second] = [1, 2].map(|message| {
                let (sender, receiver) = kind();
                thread::spawn(move || sender.send(message));
                receiver
            });
            select! {
                recv(first) -> message => message.unwrap(),
                recv(second) -> message => message.unwrap(),
            }
        });
    }
}

#[test]
fn a_select_hands_over_in_both_directions() {
    for kind in KINDS {
        assert_outcomes([true], move || {
            let (sender, receiver) = kind();
            let send = move || select! { send(sender, 1) -> sent => (sent, sender.clone()) };
            hand_over(
                send,
                || select! { recv(receiver) -> message => message.is_ok() },
            )
        });
    }
}

#[test]
fn a_worker_that_stops_without_draining_fails() {
    assert_fails("the job was lost", || {
        let ((submit, jobs), (stop, stopped)) = (unbounded(), unbounded());
        let (submit_too, _stop) = (submit.clone(), stop.clone());
        thread::spawn(move || (submit_too.send(1), stop.send(())));
        select! {
            recv(jobs) -> _ => {}
            recv(stopped) -> _ => assert!(jobs.is_empty(), "the job was lost"),
        }
    });
}

#[test]
fn a_timeout_may_pass_or_not() {
    let waits: [Wait; 3] = [
        |receiver| receiver.recv_timeout(HOUR).ok(),
        |receiver| receiver.recv_deadline(Instant::now() + HOUR).ok(),
        |receiver| select! { recv(receiver) -> got => got.ok(), recv(after(HOUR)) -> _ => None },
    ];
    for (kind, wait) in KINDS
        .into_iter()
        .flat_map(|kind| waits.map(|wait| (kind, wait)))
    {
        assert_outcomes([None, Some(1)], move || {
            let (sender, receiver) = kind();
            thread::spawn(move || sender.send(1));
            wait(&receiver)
        });
    }
}

#[test]
fn a_loop_of_timeouts_or_polls_ends() {
    let rounds: [fn(&Receiver<u8>) -> bool; 3] = [
        |receiver| receiver.recv_timeout(HOUR).is_ok(),
        |receiver| select! { recv(receiver) -> _ => true, recv(tick(HOUR)) -> _ => false },
        |receiver| (thread::yield_now(), receiver.try_recv()).1 != Err(TryRecvError::Empty),
    ];
    for round in rounds {
        assert_outcomes([()], move || {
            let (sender, receiver) = unbounded();
            thread::spawn(move || sender.send(1));
            while !round(&receiver) {}
        });
    }
}
