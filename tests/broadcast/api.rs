//! The calls, one at a time.

use std::panic::{RefUnwindSafe, UnwindSafe, catch_unwind};

use hazq::broadcast::TryRecvError::{Disconnected, Empty, Lagged};
use hazq::broadcast::{self, Receiver, RecvError, RecvTimeoutError, SendError, Sender};

use common::heap;

#[test]
fn a_receiver_gets_what_is_sent_after_it_subscribes() {
    let (sender, mut first) = broadcast::channel(4);
    sender.send('a').unwrap();
    let (mut second, mut clone) = (sender.subscribe(), first.clone());
    sender.send('b').unwrap();
    let rest = |receiver: &mut Receiver<char>| {
        String::from_iter(std::iter::from_fn(|| Some(*receiver.try_recv().ok()?)))
    };
    assert_eq!(
        [&mut first, &mut second, &mut clone].map(rest),
        ["ab", "b", "ab"]
    );
    assert_eq!(first.try_recv().err(), Some(Empty));
}

#[test]
fn a_receiver_that_was_lapped_many_times_gets_an_exact_count() {
    let sent = if cfg!(miri) { 300 } else { 100_000 };
    for capacity in [1, 3, 32, 64, 100] {
        let (sender, mut receiver) = broadcast::channel(capacity);
        (0..sent).for_each(|id| sender.send(id).unwrap());
        let missed = sent - capacity as u64;
        assert_eq!((sender.capacity(), receiver.len()), (capacity, capacity));
        assert_eq!(receiver.try_recv().err(), Some(Lagged(missed)));
        (missed..sent).for_each(|id| assert_eq!(*receiver.try_recv().unwrap(), id));
        assert!(receiver.is_empty());
    }
}

#[test]
fn the_latest_value_is_there_for_everybody_and_outlives_the_sender() {
    let (sender, mut receiver) = broadcast::channel(1);
    assert!(receiver.latest().is_none());
    (1..=3).for_each(|id| sender.send(id).unwrap());
    let mut late = sender.subscribe();
    drop(sender);
    for receiver in [&mut receiver, &mut late] {
        assert_eq!(*receiver.latest().unwrap(), 3);
        assert_eq!(*receiver.latest().unwrap(), 3);
        assert_eq!(receiver.try_recv().err(), Some(Disconnected));
    }
}

#[test]
fn a_receiver_is_disconnected_only_after_the_last_sender_and_message() {
    let (sender, mut receiver) = broadcast::channel(1);
    let clone = sender.clone();
    drop(sender);
    assert_eq!(receiver.try_recv().err(), Some(Empty));
    (1..=2).for_each(|id| clone.send(id).unwrap());
    drop(clone);
    assert!(receiver.is_disconnected());
    assert_eq!(receiver.try_recv().err(), Some(Lagged(1)));
    assert_eq!(*receiver.try_recv().unwrap(), 2);
    assert_eq!(receiver.try_recv().err(), Some(Disconnected));
}

#[test]
fn a_send_is_refused_while_there_is_no_receiver() {
    let (sender, _) = broadcast::channel(1);
    assert!(sender.is_disconnected());
    assert_eq!(sender.send(1), Err(SendError(1)));
    let mut receiver = sender.subscribe();
    assert_eq!((sender.receiver_count(), sender.send(2)), (1, Ok(())));
    assert_eq!(*receiver.try_recv().unwrap(), 2);
}

#[test]
fn a_bad_capacity_panics_and_says_why() {
    fn message<T>(capacity: usize) -> String {
        let panic = catch_unwind(|| drop(broadcast::channel::<T>(capacity))).unwrap_err();
        let text = panic.downcast_ref::<&str>().map(|&text| text.into());
        text.unwrap_or_else(|| *panic.downcast().unwrap())
    }
    assert_eq!(message::<u8>(0), "capacity must be non-zero");
    for capacity in [usize::MAX, usize::MAX / 2 + 1, u32::MAX as usize - 41] {
        let expected = format!("capacity overflow: cannot allocate {capacity} messages of 0 bytes");
        assert_eq!(message::<()>(capacity), expected);
    }
}

#[test]
fn messages_may_be_empty_or_aligned() {
    #[repr(align(256))]
    struct Aligned(u8);

    let (sender, mut receiver) = broadcast::channel(2);
    let (ticker, mut ticks) = broadcast::channel(2);
    for id in 0..100 {
        sender.clone().send(Aligned(id)).unwrap();
        ticker.send(()).unwrap();
        let message = receiver.try_recv().unwrap();
        assert!(message.0 == id && std::ptr::from_ref(&*message).is_aligned());
    }
    assert_eq!(ticks.try_recv().err(), Some(Lagged(98)));
}

#[test]
fn nothing_allocates_after_set_up_whoever_holds_a_message() {
    for capacity in [1, 5, 100] {
        let (sender, mut reader) = broadcast::channel(capacity);
        let mut holders = Vec::from_iter((0..70).map(|_| sender.subscribe()));
        let (senders, mut held) = ([sender.clone(), sender], Vec::with_capacity(70));
        let calls = heap::calls_during(|| {
            for (round, holder) in holders.iter_mut().enumerate() {
                (0..7).for_each(|_| senders[round % 2].send([round; 4]).unwrap());
                held.push(holder.latest().unwrap());
                while reader.try_recv().err() != Some(Empty) {}
            }
        });
        assert_eq!(calls, 0);
        assert!(
            held.iter()
                .map(|it| **it)
                .eq((0..70).map(|round| [round; 4]))
        );
    }
}

#[test]
fn ends_that_come_and_go_reuse_their_memory() {
    let (sender, receiver) = broadcast::channel::<u64>(1);
    let churn = || drop((sender.clone(), sender.subscribe(), receiver.clone()));
    churn();
    assert_eq!(heap::calls_during(|| (0..100).for_each(|_| churn())), 0);
}

#[test]
fn the_types_have_the_usual_traits() {
    fn shareable<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + std::fmt::Debug>() {}
    shareable::<(Sender<u8>, Receiver<u8>)>();
    fn sendable(_: impl Send + Sync) {}

    let (sender, mut receiver) = broadcast::channel(1);
    sender.send("a").unwrap();
    let message = receiver.try_recv().unwrap();
    assert_eq!(format!("{message:?} {message:>2}"), "\"a\"  a");
    sendable(message);
    sendable(receiver.recv_async());
    let lagged = RecvTimeoutError::from(RecvError::Lagged(3));
    assert_eq!(lagged.to_string(), "the receiver lagged, and missed 3");
}
