//! Real histories of the channel are linearizable.

use std::time::Duration;

use hazq::channel::{self, Receiver, RecvTimeoutError, SendTimeoutError, Sender, select};
use hazq::channel::{TryRecvError, TrySendError};

use crate::history::Event::{self, *};
use crate::linearizable::assert_linearizable;
use crate::recorder::{Call, Subject, record};

const BRIEFLY: Duration = Duration::from_micros(20);

/// The calls for many become calls that wait briefly. The threads drop their senders when they
/// hang up, or else their receivers.
fn channel_calls((sender, receiver): (Sender<u32>, Receiver<u32>)) -> impl Subject {
    let senders_leave = fastrand::bool();
    let (mut sender, mut receiver) = (Some(sender), Some(receiver));
    move |call, events: &mut Vec<Event>| {
        events.push(match (call, &sender, &receiver) {
            (Call::Push(value), Some(sender), _) => match sender.try_send(value) {
                Ok(()) => Pushed(value),
                Err(TrySendError::Full(_)) => Full,
                Err(TrySendError::Disconnected(_)) => NoReceiver,
            },
            (Call::PushMany(values), Some(sender), _) => {
                match sender.send_timeout(values.start, BRIEFLY) {
                    Ok(()) => Pushed(values.start),
                    Err(SendTimeoutError::Timeout(_)) => Full,
                    Err(SendTimeoutError::Disconnected(_)) => NoReceiver,
                }
            }
            (Call::Pop, _, Some(receiver)) => match receiver.try_recv() {
                Ok(value) => Popped(value),
                Err(TryRecvError::Empty) => Empty,
                Err(TryRecvError::Disconnected) => NoSender,
            },
            (Call::PopMany(_), _, Some(receiver)) => match receiver.recv_timeout(BRIEFLY) {
                Ok(value) => Popped(value),
                Err(RecvTimeoutError::Timeout) => Empty,
                Err(RecvTimeoutError::Disconnected) => NoSender,
            },
            (Call::Len, Some(sender), _) => Len(sender.len()),
            (Call::IsEmpty, _, Some(receiver)) => IsEmpty(receiver.is_empty()),
            (Call::HangUp, ..) if senders_leave => {
                sender = None;
                DroppedSender
            }
            (Call::HangUp, ..) => {
                receiver = None;
                DroppedReceiver
            }
            _ => return,
        });
    }
}

#[test]
fn an_unbounded_channel() {
    assert_linearizable(&[Popped(0), Empty, NoSender, NoReceiver], || {
        record(channel_calls(channel::unbounded()), None)
    });
}

#[test]
fn a_bounded_channel() {
    assert_linearizable(&[Popped(0), Empty, Full, NoSender, NoReceiver], || {
        let capacity = fastrand::usize(1..=4);
        record(channel_calls(channel::bounded(capacity)), Some(capacity))
    });
}

/// The calls for many become selects. Room that a select holds makes the channel look full, which
/// the specification knows nothing of, so only a push that succeeds is recorded.
fn select_calls((sender, receiver): (Sender<u32>, Receiver<u32>)) -> impl Subject {
    move |call, events: &mut Vec<Event>| {
        events.extend(match call {
            Call::Push(value) => sender.try_send(value).ok().map(|()| Pushed(value)),
            Call::PushMany(values) => select! {
                send(sender, values.start) -> sent => sent.ok().map(|()| Pushed(values.start)),
                default(BRIEFLY) => None,
            },
            Call::Pop => Some(receiver.try_recv().map_or(Empty, Popped)),
            Call::PopMany(_) => select! {
                recv(receiver) -> value => value.ok().map(Popped),
                recv(receiver) -> value => value.ok().map(Popped),
                default(BRIEFLY) => Some(Empty),
            },
            Call::Len => Some(Len(sender.len())),
            Call::IsEmpty => Some(IsEmpty(receiver.is_empty())),
            Call::HangUp => None,
        });
    }
}

#[test]
fn a_channel_on_which_some_select() {
    assert_linearizable(&[Popped(0), Empty], || {
        let capacity = Some(fastrand::usize(..=3)).filter(|&capacity| capacity > 0);
        let ends = capacity.map_or_else(channel::unbounded, channel::bounded);
        record(select_calls(ends), capacity)
    });
}
