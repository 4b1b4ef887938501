//! The surface that a program moving from crossbeam-channel or flume relies on.

use std::cell::Cell;
use std::error::Error;
use std::panic::{RefUnwindSafe, UnwindSafe};

use hazq::channel::*;

use crate::task::Task;
use crate::{Bulky, LARGE_BOUND, both_kinds, full};
use common::watchdog;

#[test]
fn the_capacity_is_exact() {
    for capacity in [1, 2, 3, 31, 32, 33, 1000, 5000] {
        let (sender, receiver) = bounded(capacity);
        assert_eq!(sender.capacity(), Some(capacity));
        for number in 0..capacity {
            assert!(!sender.is_full());
            sender.try_send(number).unwrap();
        }
        for number in capacity..3 * capacity {
            assert_eq!(sender.try_send(number), Err(TrySendError::Full(number)));
            assert!(receiver.is_full());
            assert_eq!(receiver.len(), capacity);
            assert_eq!(receiver.try_recv(), Ok(number - capacity));
            sender.try_send(number).unwrap();
        }
    }
}

#[test]
fn a_bound_too_large_to_preallocate_is_exact_too() {
    let _watchdog = watchdog();
    let bulky = |number| -> Bulky { (number, [0; 16 << 10]) };
    let (sender, receiver) = bounded(LARGE_BOUND);
    (0..LARGE_BOUND).for_each(|number| sender.try_send(bulky(number)).unwrap());
    assert!(sender.is_full() && sender.try_send(bulky(0)).unwrap_err().is_full());
    assert_eq!(sender.force_send(bulky(0)).unwrap().unwrap().0, 0);
    let waiting = Task::pending(sender.send_async(bulky(0)));
    assert_eq!(receiver.recv().unwrap().0, 1);
    assert!(waiting.finish().is_ok());

    assert_eq!(receiver.recv().unwrap().0, 2);
    let mut select = Select::new();
    select.send(&sender);
    let operation = select.select();
    assert!(sender.try_send(bulky(0)).unwrap_err().is_full());
    assert!(operation.send(&sender, bulky(0)).is_ok());
    assert_eq!(receiver.len(), LARGE_BOUND);
    receiver.close();
    assert!(sender.try_send(bulky(0)).unwrap_err().is_disconnected());
}

#[test]
fn handles_are_counted() {
    for (sender, receiver) in [unbounded::<u8>(), bounded(1), bounded(0)] {
        let more = (vec![sender.clone(); 2], receiver.clone());
        assert_eq!((sender.sender_count(), sender.receiver_count()), (3, 2));
        drop((more, sender));
        assert_eq!((receiver.sender_count(), receiver.receiver_count()), (0, 1));
    }
}

#[test]
fn a_forced_send_displaces_the_oldest_and_loses_nothing() {
    const EACH: usize = 20_000;
    let _watchdog = watchdog();
    for capacity in [0, 1, 5] {
        let (sender, receiver) = bounded(capacity);
        let forcers = [0, EACH].map(|first| {
            let force = |sender: Sender<_>, numbers: std::ops::Range<usize>| {
                Vec::from_iter(numbers.filter_map(|number| sender.force_send(number).unwrap()))
            };
            let sender = sender.clone();
            std::thread::spawn(move || force(sender, first..first + EACH))
        });
        drop(sender);
        let mut all = Vec::from_iter(receiver);
        all.extend(forcers.into_iter().flat_map(|it| it.join().unwrap()));
        all.sort_unstable();
        assert!(all.into_iter().eq(0..2 * EACH));
    }
    let (sender, receiver) = full(1);
    drop(receiver);
    assert_eq!(sender.force_send(2), Err(SendError(2)));
}

#[test]
fn the_largest_capacity_works() {
    let (sender, receiver) = bounded(usize::MAX);
    (0..10_000).for_each(|number| sender.try_send(number).unwrap());
    assert_eq!(receiver.capacity(), Some(usize::MAX));
    assert!(receiver.try_iter().eq(0..10_000));
}

#[test]
fn an_unbounded_channel_is_never_full() {
    let (sender, receiver) = unbounded();
    assert!(sender.is_empty());
    (0..10_000).for_each(|number| sender.try_send(number).unwrap());
    assert_eq!((sender.len(), receiver.capacity()), (10_000, None));
    assert!(!sender.is_full() && !receiver.is_empty());
}

#[test]
fn iterators_end_where_they_should() {
    for (sender, receiver) in both_kinds(8) {
        let mut available = receiver.try_iter();
        assert_eq!(available.next(), None);
        (1..=5).for_each(|number| sender.send(number).unwrap());
        assert_eq!(available.next(), Some(1));
        assert_eq!(receiver.iter().next(), Some(2));
        assert_eq!((&receiver).into_iter().next(), Some(3));
        drop(sender);
        assert_eq!(Vec::from_iter(receiver), [4, 5]);
    }
}

#[test]
fn handles_know_their_channel() {
    let [(sender, receiver), (other_sender, other_receiver)] = both_kinds::<u8>(1);
    assert!(sender.same_channel(&sender.clone()) && !sender.same_channel(&other_sender));
    assert!(receiver.same_channel(&receiver.clone()) && !receiver.same_channel(&other_receiver));
}

#[test]
fn errors_hand_the_message_back_and_name_the_cause() {
    struct Opaque(u8);
    let (sender, receiver) = full(Opaque(0));
    let error = sender.try_send(Opaque(1)).unwrap_err();
    assert!(error.is_full() && !error.is_disconnected());
    assert!(error.to_string().contains("full"));
    assert_eq!(format!("{error:?}"), "Full(..)");
    assert_eq!(error.into_inner().0, 1);

    drop(receiver);
    let error = sender.send(Opaque(2)).unwrap_err();
    assert_eq!(
        format!("{error:?} {sender:?}"),
        "SendError(..) Sender { .. }"
    );
    let error = SendTimeoutError::from(error);
    assert!(error.is_disconnected() && !error.is_timeout());
    assert_eq!(format!("{error:?}"), "Disconnected(..)");
    assert_eq!(error.into_inner().0, 2);

    assert!(TrySendError::from(SendError(())).is_disconnected());
    assert!(TryRecvError::from(RecvError).is_disconnected() && TryRecvError::Empty.is_empty());
    assert!(RecvTimeoutError::from(RecvError).is_disconnected());
    let boxed: Box<dyn Error + Send + Sync> = RecvTimeoutError::Timeout.into();
    assert!(boxed.to_string().contains("timed out"));
}

#[test]
fn messages_need_be_neither_sync_nor_static() {
    fn shareable<T: Send + Sync + UnwindSafe + RefUnwindSafe>(_: &T) {}
    fn spawnable<T: Send + Unpin>(_: T) {}
    let mut number = Cell::new(0);
    {
        let (sender, receiver) = unbounded::<&mut Cell<u8>>();
        shareable(&sender);
        shareable(&receiver);
        spawnable(receiver.recv_async());
        sender.send(&mut number).unwrap();
        let borrowed = receiver.recv().unwrap();
        borrowed.set(7);
        spawnable(sender.send_async(borrowed));
    }
    assert_eq!(number.get(), 7);
}
