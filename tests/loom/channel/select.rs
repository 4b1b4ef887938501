//! A select against another thread. In a model it tries its cases in order.

use super::{both, full, poll_against};
use crate::channel::{Select, bounded, bounded_for_threads, select, select_biased};
use crate::models::Depth::{Exhaustive, ThreePreemptions, TwoPreemptions};
use crate::models::assert_outcomes;
use crate::sync::thread;

#[test]
fn a_send_to_either_channel_wakes_it() {
    for target in 0..2 {
        assert_outcomes(ThreePreemptions, [target], move || {
            let [(first, a), (second, b)] = [(); 2].map(|()| bounded_for_threads(1, 2));
            let selecting = thread::spawn(move || {
                let index = select! { recv(a) -> _ => 0, recv(b) -> _ => 1 };
                (index, a, b)
            });
            [&first, &second][target].try_send(()).unwrap();
            selecting.join().unwrap().0
        });
    }
}

#[test]
fn a_receive_wakes_a_selected_send() {
    assert_outcomes(ThreePreemptions, [Some(2)], || {
        let (sender, receiver) = full();
        let sending = thread::spawn(move || {
            select! { send(sender, 2) -> sent => sent.unwrap() }
            sender
        });
        assert_eq!(receiver.try_recv(), Ok(1));
        let _sender = sending.join().unwrap();
        receiver.try_recv().ok()
    });
}

#[test]
fn room_that_a_select_gives_back_wakes_a_sender() {
    // The second has a capacity of 1 too, but is not preallocated.
    let channels = [
        || bounded_for_threads(1, 2),
        || crate::channel::on_demand(1),
    ];
    for channel in channels {
        assert_outcomes(Exhaustive, [true, false], move || {
            let (sender, _receiver) = channel();
            let permit = {
                use crate::channel::__select::{Case, Permit, Timeout, choose};
                let operation = choose(&mut [Case::send(&sender, 0)], true, Timeout::None);
                Permit::new(operation.unwrap(), &sender)
            };
            let (sent, at_once) = poll_against(sender.send_async(1), move || drop(permit));
            assert_eq!(sent, Ok(()));
            at_once
        });
    }
}

#[test]
fn a_selected_send_that_completes_leaves_the_other_room_to_a_sender() {
    assert_outcomes(ThreePreemptions, [true, false], || {
        let (sender, _receiver) = bounded_for_threads(2, 2);
        let rival = sender.clone();
        let send = move || {
            select! { send(rival, 1) -> sent => sent.unwrap(), default => unreachable!() }
            rival
        };
        let (sent, at_once) = poll_against(sender.send_async(2), send);
        assert_eq!(sent, Ok(()));
        at_once
    });
}

#[test]
fn the_default_is_taken_only_if_at_some_moment_nothing_was_ready() {
    assert_outcomes(ThreePreemptions, [0, 1], || {
        let [(first, a), (second, b)] = [(); 2].map(|()| bounded_for_threads(1, 2));
        second.try_send(()).unwrap();
        let thief = b.clone();
        let other = thread::spawn(move || (first.try_send(()), thief.try_recv(), first, thief));
        let index = select! { recv(a) -> _ => 0, recv(b) -> _ => 1, default => 2 };
        let _handles = other.join().unwrap();
        index
    });
}

#[test]
fn two_selects_meet_at_a_rendezvous() {
    assert_outcomes(ThreePreemptions, [Some(1)], || {
        let (sender, receiver) = bounded(0);
        let send = move || (select! { send(sender, 1) -> sent => sent.unwrap() }, sender);
        let receive = move || {
            (
                select! { recv(receiver) -> message => message.ok() },
                receiver,
            )
        };
        both(send, receive).1.0
    });
}

#[test]
fn a_select_takes_one_message_and_no_more() {
    assert_outcomes(ThreePreemptions, [0, 1, 2], || {
        let [(first, a), (second, b)] = [(); 2].map(|()| bounded(0));
        let (stop, stopped) = bounded(0);
        let selecting = thread::spawn(move || {
            let index = select! { recv(a) -> _ => 0, recv(b) -> _ => 1, recv(stopped) -> _ => 2 };
            (index, a, b)
        });
        let sent = [first.try_send(()).is_ok(), second.try_send(()).is_ok()];
        drop::<crate::channel::Sender<()>>(stop);
        let index = selecting.join().unwrap().0;
        assert_eq!(sent, [index == 0, index == 1]);
        index
    });
}

#[test]
fn an_offer_wakes_a_select_that_waits_for_readiness() {
    assert_outcomes(Exhaustive, [Some(1)], || {
        let (sender, receiver) = bounded(0);
        let receiving = thread::spawn(move || {
            let mut select = Select::new();
            select.recv(&receiver);
            select.ready();
            (receiver.try_recv().ok(), receiver.clone())
        });
        let mut sending = sender.send_async(1);
        let _ = super::poll_once(&mut sending);
        receiving.join().unwrap().0
    });
}

#[test]
fn a_select_that_was_woken_in_vain_is_woken_again() {
    assert_outcomes(TwoPreemptions, [true], || {
        let (sender, receiver) = bounded_for_threads(1, 2);
        let thief = receiver.clone();
        let selecting = thread::spawn(move || (select! { recv(receiver) -> it => it }, receiver));
        sender.try_send(()).unwrap();
        if thief.try_recv().is_ok() {
            sender.try_send(()).unwrap();
        }
        selecting.join().unwrap().0.is_ok()
    });
}

#[test]
fn a_biased_select_takes_a_message_that_came_before_the_signal_to_stop() {
    for capacity in [0, 1] {
        assert_outcomes(TwoPreemptions, [true], move || {
            let (jobs, data) = bounded_for_threads(1, 2);
            let (stop, stopped) = bounded_for_threads(capacity, 2);
            let selecting = thread::spawn(move || {
                let works = select_biased! { recv(data) -> _ => true, recv(stopped) -> _ => false };
                (works, data, stopped)
            });
            jobs.try_send(()).unwrap();
            let _ = stop.try_send(());
            selecting.join().unwrap().0
        });
    }
}
