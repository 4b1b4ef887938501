//! Who waits at a rendezvous, and whom a newcomer meets. All of it is under the channel's lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use super::Id;
use super::boxed::{Boxed, Message};
use crate::channel::buffer::Pushed;
use crate::channel::wait::{End, Signal};

#[derive(Default)]
pub(super) struct State {
    /// Messages whose sends have completed, oldest first.
    accepted: VecDeque<Boxed>,
    /// By [`End`], each in the order of its ids.
    pub(super) offers: [VecDeque<(Id, Offer)>; 2],
    /// The promises to threads. Any other is to the tasks, and is only counted.
    pub(super) promises: Vec<Promise>,
    promised_to_tasks: usize,
    /// How many tasks wait to receive.
    pub(super) tasks: usize,
    /// Rises whenever either end may have become ready. It is also the latest id.
    pub(super) arrivals: Id,
    pub(super) closed: bool,
    /// Whom the present call has to wake once it has released the lock.
    pub(super) wakeups: Wakeups,
}

pub(super) enum Offer {
    /// A thread that receives or selects.
    Thread(Arc<Signal>),
    /// A send that waits for its message to be taken.
    Message(Boxed, Waker),
}

/// A message that is on its way to a thread.
pub(super) struct Promise {
    id: Id,
    /// The thread's.
    pub(super) waker: Option<Waker>,
    /// Once the promise has been kept.
    pub(super) message: Option<Boxed>,
}

/// Who is receiving, and so what it does on meeting a sender that selects.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::channel) enum Taker {
    /// Gets a promise, and waits for it.
    Thread,
    /// Gets a promise for the tasks, and stays in the wait list. It is one of `State::tasks`.
    Task,
    /// Passes over that sender.
    Batch,
}

/// What a receiver finds.
pub(super) enum Found {
    Message(Boxed),
    Promise(Id),
    Nothing,
    Closed,
}

#[derive(Default)]
pub(super) struct Wakeups {
    pub(super) waker: Option<Waker>,
    /// Whether to notify a receiver in the wait list.
    pub(super) receiver: bool,
}

impl State {
    /// An `id` of 0 is replaced by a new one. With an earlier id, the offer has its place again.
    pub(super) fn post(&mut self, end: End, id: &mut Id, offer: Offer) {
        self.arrivals += 1;
        *id = if *id == 0 { self.arrivals } else { *id };
        let offers = &mut self.offers[end as usize];
        offers.insert(offers.partition_point(|it| it.0 < *id), (*id, offer));
        self.wakeups.receiver = end == End::Send;
    }

    fn find(&self, end: End, id: Id) -> Option<usize> {
        let offers = &self.offers[end as usize];
        offers.binary_search_by_key(&id, |it| it.0).ok()
    }

    /// The waker of the send that offers its message as `id`, if it has to wait on.
    pub(super) fn waiting_send(&mut self, id: Id) -> Option<&mut Waker> {
        let index = self.find(End::Send, id)?;
        match &mut self.offers[End::Send as usize][index].1 {
            Offer::Message(_, waker) if !self.closed => Some(waker),
            _ => None,
        }
    }

    pub(super) fn withdraw(&mut self, end: End, id: Id) -> Option<Offer> {
        let index = self.find(end, id)?;
        Some(self.offers[end as usize].remove(index)?.1)
    }

    /// Removes the oldest offer at `end` that is still good. Passes over threads unless it `claims`.
    fn meet(&mut self, end: End, claims: bool) -> Option<(Id, Offer)> {
        let offers = &mut self.offers[end as usize];
        let index = offers.iter().position(|(_, offer)| match offer {
            _ if self.closed => false,
            Offer::Thread(signal) => claims && signal.claim(),
            Offer::Message(..) => true,
        })?;
        offers.remove(index)
    }

    pub(super) fn promise_index(&self, id: Id) -> Option<usize> {
        self.promises.iter().position(|promise| promise.id == id)
    }

    fn add_promise(&mut self, id: Id, waker: Option<Waker>) -> Id {
        let message = None;
        self.promises.push(Promise { id, waker, message });
        id
    }

    /// Binds the oldest receiving thread to wait for a message.
    pub(super) fn promise_to_thread(&mut self) -> Option<Id> {
        let (id, Offer::Thread(signal)) = self.meet(End::Recv, true)? else {
            unreachable!("a receiver offers no message");
        };
        Some(self.add_promise(id, Some(signal.into())))
    }

    /// Binds a thread, or else the tasks, to wait for a message. The error is `Full` or `Closed`.
    pub(super) fn promise(&mut self) -> Result<Id, Pushed> {
        match self.promise_to_thread() {
            Some(id) => Ok(id),
            None if self.closed => Err(Pushed::Closed),
            None if !self.has_spare_task() => Err(Pushed::Full),
            None => {
                self.promised_to_tasks += 1;
                Ok(0)
            }
        }
    }

    /// The message stays in `unsent` if it was for the tasks, and the channel has been closed since.
    pub(super) fn keep_promise(&mut self, id: Id, unsent: &mut dyn Message) {
        if let Some(index) = self.promise_index(id) {
            let promise = &mut self.promises[index];
            (promise.message, self.wakeups.waker) = (Some(unsent.take()), promise.waker.take());
            return;
        }
        self.end_promise(id);
        // A thread that has begun to wait since would sleep beside an accepted message.
        match self.promise_to_thread() {
            Some(id) => self.keep_promise(id, unsent),
            None if self.closed => {}
            None => self.accepted.push_back(unsent.take()),
        }
    }

    /// Lets the receiver that was promised a message look for one afresh.
    pub(super) fn end_promise(&mut self, id: Id) {
        self.arrivals += 1;
        if let Some(index) = self.promise_index(id) {
            self.wakeups.waker = self.promises.swap_remove(index).waker;
        } else {
            self.promised_to_tasks -= 1;
            self.wakeups.receiver = true;
        }
    }

    /// The most messages that could be received now.
    pub(super) fn on_offer(&self) -> usize {
        self.accepted.len() + self.offers[End::Send as usize].len()
    }

    /// Whether more tasks wait than there are messages for.
    fn has_spare_task(&self) -> bool {
        !self.closed && self.tasks > self.on_offer() + self.promised_to_tasks
    }

    pub(super) fn take(&mut self, taker: Taker) -> Found {
        let found = match self.accepted.pop_front() {
            Some(message) => Found::Message(message),
            None if self.closed => Found::Closed,
            None => self.take_offer(taker).unwrap_or(Found::Nothing),
        };
        self.tasks -= usize::from(taker == Taker::Task && !matches!(found, Found::Nothing));
        found
    }

    fn take_offer(&mut self, taker: Taker) -> Option<Found> {
        // If every task has been promised a message, taking another would leave that one over.
        if taker == Taker::Task && self.tasks <= self.promised_to_tasks {
            return None;
        }
        match self.meet(End::Send, taker != Taker::Batch)? {
            (_, Offer::Message(message, waker)) => {
                self.wakeups.waker = Some(waker);
                Some(Found::Message(message))
            }
            (id, Offer::Thread(signal)) => {
                self.wakeups.waker = Some(signal.into());
                self.promised_to_tasks += usize::from(taker == Taker::Task);
                (taker == Taker::Thread).then(|| Found::Promise(self.add_promise(id, None)))
            }
        }
    }

    /// Whether a call at `end` would not have to wait. It cannot meet offers of its `own` select.
    pub(super) fn is_ready(&self, end: End, own: Option<&Arc<Signal>>) -> bool {
        let is_good = |(_, offer): &(Id, Offer)| match offer {
            Offer::Thread(signal) => {
                signal.can_be_claimed() && !own.is_some_and(|own| Arc::ptr_eq(own, signal))
            }
            Offer::Message(..) => true,
        };
        self.closed
            || self.offers[end.other() as usize].iter().any(is_good)
            || match end {
                End::Send => self.has_spare_task(),
                End::Recv => !self.accepted.is_empty(),
            }
    }
}
