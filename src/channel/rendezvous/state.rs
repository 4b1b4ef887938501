//! Who waits at a rendezvous, and whom a newcomer meets. All of it is under the channel's lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use super::Id;
use super::boxed::Boxed;
use crate::channel::buffer::Pushed;
use crate::channel::wait::{End, Signal};

#[derive(Default)]
pub(super) struct State {
    /// Messages whose sends have completed, oldest first.
    pub(super) accepted: VecDeque<Boxed>,
    /// By [`End`], each in the order of its ids.
    pub(super) offers: [VecDeque<(Id, Offer)>; 2],
    pub(super) promises: Vec<Promise>,
    /// How many tasks wait to receive.
    pub(super) tasks: usize,
    /// Rises whenever either end may have become ready. It is also the latest id.
    pub(super) arrivals: Id,
    pub(super) closed: bool,
}

pub(super) enum Offer {
    /// A thread that receives or selects.
    Thread(Arc<Signal>),
    /// A send that waits for its message to be taken.
    Message(Boxed, Waker),
}

/// A message that is on its way to a receiver.
pub(super) struct Promise {
    pub(super) id: Id,
    pub(super) is_to_task: bool,
    /// The receiver's. A promise to the tasks has none until one of them waits for it. Until that
    /// one has stored its own, a waker that does nothing keeps the others off.
    pub(super) waker: Option<Waker>,
    /// Once a promise to a thread has been kept.
    pub(super) message: Option<Boxed>,
}

/// What a receiver finds.
pub(super) enum Found {
    Message(Boxed),
    Promise(Id),
    Nothing,
    Closed,
}

/// What a call has to do once it has released the lock.
#[derive(Default)]
pub(super) struct Wakeups {
    pub(super) waker: Option<Waker>,
    /// Whether to notify a receiver in the wait list.
    pub(super) receiver: bool,
}

impl State {
    pub(super) fn next_id(&mut self) -> Id {
        self.arrivals += 1;
        self.arrivals
    }

    /// An `id` of 0 is replaced by a new one. With an earlier id, the offer has its place again.
    pub(super) fn post(&mut self, end: End, id: &mut Id, offer: Offer, wakeups: &mut Wakeups) {
        let new = self.next_id();
        *id = if *id == 0 { new } else { *id };
        let offers = &mut self.offers[end as usize];
        offers.insert(offers.partition_point(|it| it.0 < *id), (*id, offer));
        wakeups.receiver = end == End::Send;
    }

    pub(super) fn find(&self, end: End, id: Id) -> Option<usize> {
        let offers = &self.offers[end as usize];
        offers.binary_search_by_key(&id, |it| it.0).ok()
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

    pub(super) fn add_promise(
        &mut self,
        id: Id,
        is_to_task: bool,
        waker: Option<Waker>,
    ) -> &mut Promise {
        self.promises.push(Promise {
            id,
            is_to_task,
            waker,
            message: None,
        });
        self.promises.last_mut().expect("one has just been added")
    }

    /// Binds the oldest receiving thread to wait for a message.
    pub(super) fn promise_to_thread(&mut self) -> Option<&mut Promise> {
        let (id, Offer::Thread(signal)) = self.meet(End::Recv, true)? else {
            unreachable!("a receiver offers no message");
        };
        Some(self.add_promise(id, false, Some(signal.into())))
    }

    fn promised_to_tasks(&self) -> usize {
        self.promises.iter().filter(|it| it.is_to_task).count()
    }

    /// The most messages that could be received now.
    pub(super) fn on_offer(&self) -> usize {
        self.accepted.len() + self.offers[End::Send as usize].len()
    }

    /// Whether more tasks wait than there are messages for.
    pub(super) fn has_spare_task(&self) -> bool {
        !self.closed && self.tasks > self.on_offer() + self.promised_to_tasks()
    }

    /// Why a send has found no receiver.
    pub(super) fn refusal(&self) -> Pushed {
        match self.closed {
            true => Pushed::Closed,
            false => Pushed::Full,
        }
    }

    /// Completes a send that a task waits for.
    pub(super) fn accept(&mut self, message: Boxed, wakeups: &mut Wakeups) {
        self.arrivals += 1;
        self.accepted.push_back(message);
        wakeups.receiver = true;
    }

    /// Takes a message. A receiver that `can_wait` may get a promise from a sender that selects.
    pub(super) fn take(&mut self, can_wait: bool, is_task: bool, wakeups: &mut Wakeups) -> Found {
        if let Some(message) = self.accepted.pop_front() {
            return Found::Message(message);
        }
        // If every task has been promised a message, taking another would leave that one over.
        if is_task && !self.closed && self.tasks <= self.promised_to_tasks() {
            let mut promises = self.promises.iter_mut();
            if let Some(promise) = promises.find(|it| it.is_to_task && it.waker.is_none()) {
                promise.waker = Some(Waker::noop().clone());
                return Found::Promise(promise.id);
            }
        }
        match self.meet(End::Send, can_wait) {
            Some((_, Offer::Message(message, waker))) => {
                wakeups.waker = Some(waker);
                Found::Message(message)
            }
            Some((id, Offer::Thread(signal))) => {
                wakeups.waker = Some(signal.into());
                let waker = is_task.then(|| Waker::noop().clone());
                Found::Promise(self.add_promise(id, is_task, waker).id)
            }
            None if self.closed => Found::Closed,
            None => Found::Nothing,
        }
    }

    /// Like `take`. The task `is_counted` among those that wait for as long as it has to.
    pub(super) fn take_as_task(&mut self, is_counted: &mut bool, wakeups: &mut Wakeups) -> Found {
        if !std::mem::replace(is_counted, true) {
            self.tasks += 1;
            self.arrivals += 1;
        }
        let found = self.take(true, true, wakeups);
        if matches!(found, Found::Message(_) | Found::Closed) {
            (self.tasks, *is_counted) = (self.tasks - 1, false);
        }
        found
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
