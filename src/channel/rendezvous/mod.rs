//! A channel of capacity 0, where a message passes straight from a sender to a receiver.
//!
//! Whoever comes first *posts* an [`Offer`] and waits. The other takes the oldest such offer off
//! the list, under the channel's lock, and moves it on:
//!
//! | Stage | Meaning | Next |
//! |---|---|---|
//! | `Open` | Listed. A sender's holds its message, unless the sender selects. | any |
//! | `Promised` | A receiver has met a sender that selects, and waits for its message. | `Done`, `Void` |
//! | `Done` | A sender's message has been taken, or a receiver's has arrived. | |
//! | `Void` | Nothing passed: the channel closed, or one party gave up. | |
//!
//! A select posts several offers, and whoever takes one first claims its [`Signal`], so that only
//! one is taken.
//!
//! A receiving task may be dropped at any time. So a sender that can wait does not hand it the
//! message, but posts an offer and wakes it to come and take it. The message is handed over only if
//! the sender cannot wait, or the task has been beaten to one before. If the task is then dropped,
//! the message is *left over* for the next receive.
//!
//! The channel's lock is taken before an offer's. No waker is called or dropped under either.
//!
//! `lists` says whom a newcomer meets, and `offer` is what the two then share.

mod lists;
mod offer;

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::buffer::{Popped, Pushed};
use super::wait::{Deadline, End, Kind, Signal, block_on};
use crate::sync::Mutex;
use lists::{Found, Lists, Owner};
pub(super) use offer::Offer;
use offer::{Stage, Wakeups, lock};

pub(super) struct Rendezvous<T>(Mutex<Lists<T>>);

/// The offer that a call has posted, or in which it has been promised a message.
pub(super) type Held<T> = Option<Arc<Offer<T>>>;

impl<T> Rendezvous<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Lists::new()))
    }

    /// Calls `change` under the lock, and then wakes those whom it has named.
    fn with<R>(&self, change: impl FnOnce(&mut Lists<T>, &mut Wakeups) -> R) -> R {
        let mut wakeups = Wakeups::default();
        let result = change(&mut lock(&self.0), &mut wakeups);
        wakeups.run();
        result
    }

    pub(super) fn close(&self) -> bool {
        self.with(Lists::close)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.with(|lists, _| lists.closed)
    }

    pub(super) fn is_ready(&self, end: End) -> bool {
        self.with(|lists, _| lists.is_ready(end, None))
    }

    pub(super) fn on_offer(&self) -> usize {
        self.with(|lists, _| lists.on_offer())
    }

    pub(super) fn arrivals(&self) -> usize {
        self.with(|lists, _| lists.arrivals as usize)
    }

    /// Posts an offer for a select, unless the operation could proceed.
    pub(super) fn post(&self, end: End, signal: &Arc<Signal>) -> Held<T> {
        self.with(|lists, _| {
            let (owner, waker) = (Arc::clone(signal), Arc::clone(signal).into());
            let must_wait = !lists.is_ready(end, Some(signal));
            must_wait.then(|| lists.post(end, Owner::Select(owner), None, Some(waker)))
        })
    }

    /// After this, `offer` is either open for good or has moved on.
    fn unlist(&self, end: End, offer: &Offer<T>) {
        self.with(|lists, _| lists.find(end, offer).and_then(|at| lists.unlist(end, at)));
    }
}

/// Sending.
impl<T> Rendezvous<T> {
    pub(super) fn try_send(&self, unsent: &mut Option<T>) -> Pushed {
        self.with(|lists, wakeups| match lists.meet_any_receiver(wakeups) {
            Some(receiver) => {
                receiver.deliver(unsent, wakeups);
                Pushed::Done
            }
            None if lists.closed => Pushed::Closed,
            None => Pushed::Full,
        })
    }

    /// Once it is ready, a message in `unsent` means that the channel is closed.
    pub(super) fn poll_send(
        &self,
        held: &mut Held<T>,
        unsent: &mut Option<T>,
        waker: Waker,
    ) -> Poll<()> {
        let mut waker = Some(waker);
        if let Some(offer) = held {
            if offer.collect(unsent, &mut waker) == Stage::Open {
                return Poll::Pending;
            }
            *held = None;
            return Poll::Ready(());
        }
        self.with(|lists, wakeups| {
            if let Some(receiver) = lists.meet_committed_receiver(wakeups) {
                receiver.deliver(unsent, wakeups);
            } else if !lists.closed {
                *held = Some(lists.post(End::Send, Owner::Committed, unsent.take(), waker.take()));
                return Poll::Pending;
            }
            Poll::Ready(())
        })
    }

    /// Takes back an offer, and its message unless that has been received.
    pub(super) fn cancel_send(&self, offer: &Offer<T>, unsent: &mut Option<T>) {
        self.unlist(End::Send, offer);
        offer.void(unsent);
    }

    /// Takes back a select's offer, and returns whether it has become a promise.
    pub(super) fn withdraw_send(&self, offer: &Offer<T>) -> bool {
        self.unlist(End::Send, offer);
        offer.stage() == Stage::Promised
    }

    /// Binds a receiver to wait for a selected send. The error is `Full` or `Closed`.
    pub(super) fn promise(&self) -> Result<Arc<Offer<T>>, Pushed> {
        self.with(|lists, wakeups| match lists.meet_any_receiver(wakeups) {
            Some(receiver) => {
                receiver.expect();
                Ok(receiver)
            }
            None if lists.closed => Err(Pushed::Closed),
            None => Err(Pushed::Full),
        })
    }

    /// Keeps a promise. The message stays in `unsent` if its receiver has gone and the channel is
    /// closed.
    pub(super) fn keep(&self, promise: &Offer<T>, unsent: &mut Option<T>) {
        let mut wakeups = Wakeups::default();
        promise.deliver(unsent, &mut wakeups);
        wakeups.run();
        if unsent.is_some() {
            self.with(|lists, wakeups| (!lists.closed).then(|| lists.leave_over(unsent, wakeups)));
        }
    }
}

/// Receiving.
impl<T> Rendezvous<T> {
    /// Takes a message that is already here, and so never waits for a selected send.
    pub(super) fn take_message(&self) -> Option<T> {
        self.with(Lists::take_message)
    }

    /// Waits only for a message that a selected send has promised it.
    pub(super) fn try_recv(&self, received: &mut Option<T>) -> Popped {
        while received.is_none() {
            match self.with(|lists, wakeups| lists.meet_sender(wakeups).ok_or(lists.closed)) {
                Ok(Found::Message(message)) => *received = Some(message),
                Ok(Found::Promise(promise)) => await_promise(&promise, received),
                Err(true) => return Popped::Closed,
                Err(false) => return Popped::Empty,
            }
        }
        Popped::Done
    }

    /// Once it is ready, no message in `received` means that the channel is closed.
    pub(super) fn poll_recv(
        &self,
        held: &mut Held<T>,
        received: &mut Option<T>,
        waker: &Waker,
        kind: Kind,
    ) -> Poll<()> {
        loop {
            let mut waker = Some(waker.clone());
            match held
                .as_ref()
                .map(|offer| offer.collect(received, &mut waker))
            {
                None | Some(Stage::Open) => {}
                Some(Stage::Promised) => return Poll::Pending,
                Some(Stage::Done | Stage::Void) => *held = None,
            }
            if received.is_some() {
                return Poll::Ready(());
            }
            let mut spent = None;
            // `None` if `held` has moved on, and needs another look.
            let outcome = self.with(|lists, wakeups| {
                let listed = match held {
                    Some(offer) => Some(lists.find(End::Recv, offer)?),
                    None => None,
                };
                let Some(found) = lists.meet_sender(wakeups) else {
                    match listed {
                        Some(index) => lists.disappoint(index),
                        None if lists.closed => return Some(Poll::Ready(())),
                        None => {
                            *held = Some(lists.post(End::Recv, kind.into(), None, waker.take()));
                        }
                    }
                    return Some(Poll::Pending);
                };
                // It holds a waker, and so must outlive the lock.
                spent = listed.and_then(|index| lists.unlist(End::Recv, index));
                *held = None;
                match found {
                    Found::Message(message) => *received = Some(message),
                    Found::Promise(promise) => *held = Some(promise),
                }
                held.is_none().then_some(Poll::Ready(()))
            });
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
    }

    /// Takes back a thread's offer, and receives any message that it has been given or promised.
    pub(super) fn withdraw_recv(&self, offer: &Offer<T>, received: &mut Option<T>) {
        self.unlist(End::Recv, offer);
        if offer.stage() != Stage::Open {
            await_promise(offer, received);
        }
    }

    /// Takes back a task's offer. A message that it has been given goes to another receiver.
    pub(super) fn cancel_recv(&self, offer: &Offer<T>) {
        self.unlist(End::Recv, offer);
        let mut message = None;
        offer.void(&mut message);
        if message.is_some() {
            self.with(|lists, wakeups| lists.leave_over(&mut message, wakeups));
        }
    }
}

/// Waits until `promise` has been kept or broken.
fn await_promise<T>(promise: &Offer<T>, received: &mut Option<T>) {
    block_on(
        Deadline::Never,
        &mut |waker| match promise.collect(received, &mut Some(waker.clone())) {
            Stage::Promised => Poll::Pending,
            _ => Poll::Ready(()),
        },
    );
}
