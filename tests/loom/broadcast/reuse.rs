//! The order of messages, and the reuse of their cells.

use super::Got::*;
use super::*;
use crate::models::Depth::*;

#[test]
fn a_receiver_gets_a_message_or_counts_it_as_missed() {
    for slack in [0, 1] {
        let outcomes = run(Exhaustive, (1, slack, 1), |sender, receiver| {
            let sends = spawn_sends(sender, &[2, 3]);
            let got = [try_recv(receiver), try_recv(receiver)];
            sends.join().unwrap();
            got
        });
        let legal = [
            [Id(1), Empty],
            [Id(1), Id(2)],
            [Id(1), Lagged(1)],
            [Lagged(1), Id(2)],
            [Lagged(1), Lagged(1)],
            [Lagged(2), Id(3)],
        ];
        assert_eq!(outcomes, legal.into());
    }
}

#[test]
fn the_latest_message_is_whole_and_never_goes_back() {
    let outcomes = run(ThreePreemptions, (1, 0, 1), |sender, receiver| {
        let sends = spawn_sends(sender, &[2, 3]);
        let got = [(); 2].map(|()| receiver.latest().unwrap().0);
        sends.join().unwrap();
        got
    });
    assert_eq!(
        outcomes,
        [[1, 1], [1, 2], [1, 3], [2, 2], [2, 3], [3, 3]].into()
    );
}

#[test]
fn two_senders_agree_on_an_order() {
    let outcomes = run(TwoPreemptions, (2, 0, 0), |sender, receiver| {
        let sends = spawn_sends(&another(sender), &[1, 2]);
        sender.send([3]);
        sends.join().unwrap();
        [(); 3].map(|()| try_recv(receiver))
    });
    let legal = [[2, 3], [3, 2], [1, 2]].map(|[first, last]| [Lagged(1), Id(first), Id(last)]);
    assert_eq!(outcomes, legal.into());
}

#[test]
fn two_threads_share_one_sender() {
    let outcomes = run(TwoPreemptions, (1, 0, 1), |sender, receiver| {
        let sends = spawn_sends(sender, &[2]);
        sender.send([3]);
        sends.join().unwrap();
        (try_recv(receiver), try_recv(receiver))
    });
    assert_eq!(outcomes, [(Lagged(2), Id(2)), (Lagged(2), Id(3))].into());
}

#[test]
fn a_new_receiver_starts_at_the_end_and_is_scanned() {
    let outcomes = run(ThreePreemptions, (1, 0, 0), |sender, _| {
        let sends = spawn_sends(sender, &[1, 2]);
        let mut receiver = sender.0.subscribe();
        let got = try_recv(&mut receiver);
        sends.join().unwrap();
        got
    });
    assert_eq!(outcomes, [Empty, Id(1), Id(2), Lagged(1)].into());
}

/// The send of 3 finds that 2 is unread too, and so the send of 4 does not scan.
#[test]
fn one_sender_relies_on_the_scan_of_another() {
    let outcomes = run(TwoPreemptions, (1, 1, 2), |sender, receiver| {
        let sends = [
            spawn_sends(&another(sender), &[3]),
            spawn_sends(sender, &[4]),
        ];
        let got = receiver.latest().unwrap().0;
        drop(sends.map(|sends| sends.join().unwrap()));
        got
    });
    assert_eq!(outcomes, [2, 3, 4].into());
}

/// One sender parks the message, and the other takes the receiver's cell or sweeps it.
#[test]
fn a_parked_message_passes_from_one_sender_to_another() {
    let outcomes = run(TwoPreemptions, (1, 0, 1), |sender, receiver| {
        let other = another(sender);
        let held = receiver.latest().unwrap();
        let sends = spawn_sends(&other, &[2]);
        assert_eq!(held.0, 1);
        drop(held);
        let held = receiver.latest().unwrap();
        sender.send([3]);
        let got = held.0;
        drop(held);
        sender.send([4]);
        sends.join().unwrap();
        got
    });
    assert_eq!(outcomes, [1, 2].into());
}

/// The send of 3 drops 2, and leaves its cell with the receiver in return for 1. The send of 4 takes
/// that cell, and 5 is written there.
#[test]
fn a_vacant_cell_passes_from_one_sender_to_another() {
    let outcomes = run(OnePreemption, (1, 0, 1), |sender, receiver| {
        let held = receiver.latest();
        in_turns(|| sender.send([2]));
        drop(held);
        let sends = spawn_sends(&another(sender), &[3]);
        let held = receiver.latest().unwrap();
        sender.send([4, 5]);
        sends.join().unwrap();
        held.0
    });
    assert_eq!(outcomes, [2, 3].into());
}

#[test]
fn a_message_stays_until_its_second_reader_has_finished() {
    let outcomes = run(TwoPreemptions, (1, 0, 1), |sender, first| {
        let mut second = in_turns(|| first.clone());
        let held = [first.latest().unwrap(), second.latest().unwrap()];
        in_turns(|| sender.send([2]));
        let sends = spawn_sends(sender, &[3, 4]);
        let got = held.map(|message| message.0);
        sends.join().unwrap();
        got
    });
    assert_eq!(outcomes, [[1, 1]].into());
}

/// The fourth and fifth added cells are in one new segment.
#[test]
fn two_new_senders_race_to_allocate_their_cells() {
    let outcomes = run(OnePreemption, (1, 0, 0), |sender, receiver| {
        let (_third, shared) = (another(sender), Rc::clone(sender));
        let send_by_clone = |sender: &Sender, id| {
            let clone = sender.clone();
            clone.send([id]);
            clone
        };
        let sends = thread::spawn(move || send_by_clone(&shared, 1));
        let _clones = (send_by_clone(sender, 2), sends.join().unwrap());
        receiver.latest().unwrap().0
    });
    assert_eq!(outcomes, [1, 2].into());
}

#[test]
fn the_last_message_comes_before_the_disconnection() {
    let outcomes = explore(Exhaustive, || {
        let (sender, mut receiver) = in_turns(|| broadcast::with_slack(1, 0));
        let sends = thread::spawn(|| Sender(sender, Rc::default()).send([1]));
        let got = [try_recv(&mut receiver), try_recv(&mut receiver)];
        sends.join().unwrap();
        got
    });
    let legal = [
        [Empty, Empty],
        [Empty, Id(1)],
        [Id(1), Empty],
        [Id(1), Disconnected],
    ];
    assert_eq!(outcomes, legal.into());
}
