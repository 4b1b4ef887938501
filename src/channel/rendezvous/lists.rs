//! Who waits at a rendezvous, and whom a newcomer meets. All of it is under the channel's lock.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use super::offer::{Offer, Stage, Wakeups};
use crate::channel::wait::{End, Kind, Signal};

pub(super) struct Lists<T> {
    /// Each in the order of the offers' numbers.
    senders: VecDeque<Listing<T>>,
    receivers: VecDeque<Listing<T>>,
    left_over: VecDeque<T>,
    /// How many offers have been posted, and messages left over.
    pub(super) arrivals: u64,
    pub(super) closed: bool,
}

struct Listing<T> {
    number: u64,
    offer: Arc<Offer<T>>,
    owner: Owner,
}

pub(super) enum Owner {
    /// A thread, a sending task, or a receiving task that has been beaten to a message.
    Committed,
    Select(Arc<Signal>),
    /// A receiving task.
    Task {
        woken: bool,
    },
}

impl From<Kind> for Owner {
    /// The owner of a receiver's new offer.
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Thread => Self::Committed,
            Kind::Task => Self::Task { woken: false },
        }
    }
}

impl<T> Listing<T> {
    fn is_available_to(&self, select: Option<&Arc<Signal>>) -> bool {
        match &self.owner {
            Owner::Select(signal) => {
                !signal.is_claimed() && !select.is_some_and(|own| Arc::ptr_eq(own, signal))
            }
            _ => true,
        }
    }

    fn claim(&self) -> bool {
        match &self.owner {
            Owner::Select(signal) => signal.claim(),
            _ => true,
        }
    }
}

/// What a receiver finds.
pub(super) enum Found<T> {
    Message(T),
    Promise(Arc<Offer<T>>),
}

impl<T> Lists<T> {
    pub(super) fn new() -> Self {
        Self {
            senders: VecDeque::new(),
            receivers: VecDeque::new(),
            left_over: VecDeque::new(),
            arrivals: 0,
            closed: false,
        }
    }

    fn at(&mut self, end: End) -> &mut VecDeque<Listing<T>> {
        match end {
            End::Send => &mut self.senders,
            End::Recv => &mut self.receivers,
        }
    }

    pub(super) fn post(
        &mut self,
        end: End,
        owner: Owner,
        message: Option<T>,
        waker: Option<Waker>,
    ) -> Arc<Offer<T>> {
        self.arrivals += 1;
        let number = self.arrivals;
        let posted = Arc::new(Offer::new(number, message, waker));
        let offer = Arc::clone(&posted);
        self.at(end).push_back(Listing {
            number,
            offer,
            owner,
        });
        posted
    }

    /// Where `offer` is in its list, if it is still open.
    pub(super) fn find(&mut self, end: End, offer: &Offer<T>) -> Option<usize> {
        (self
            .at(end)
            .binary_search_by_key(&offer.number, |listing| listing.number))
        .ok()
    }

    pub(super) fn unlist(&mut self, end: End, index: usize) -> Option<Arc<Offer<T>>> {
        self.at(end).remove(index).map(|listing| listing.offer)
    }

    /// Notes that the receiver at `index` has looked for a message and found none.
    pub(super) fn disappoint(&mut self, index: usize) {
        let owner = &mut self.receivers[index].owner;
        if matches!(owner, Owner::Task { woken: true }) {
            *owner = Owner::Committed;
        }
    }

    pub(super) fn meet_sender(&mut self, wakeups: &mut Wakeups) -> Option<Found<T>> {
        if let Some(message) = self.left_over.pop_front() {
            return Some(Found::Message(message));
        }
        let index = self.senders.iter().position(Listing::claim)?;
        let offer = self.unlist(End::Send, index)?;
        Some(match offer.take_or_expect(wakeups) {
            Some(message) => Found::Message(message),
            None => Found::Promise(offer),
        })
    }

    /// Like `meet_sender`, but passes over senders that select, whose messages have yet to come.
    pub(super) fn take_message(&mut self, wakeups: &mut Wakeups) -> Option<T> {
        self.left_over.pop_front().or_else(|| {
            let has_message = |listing: &Listing<T>| matches!(listing.owner, Owner::Committed);
            let index = self.senders.iter().position(has_message)?;
            self.unlist(End::Send, index)?.take_or_expect(wakeups)
        })
    }

    /// Unlists the oldest receiver that is sure to take a message, and wakes the tasks before it.
    pub(super) fn meet_committed_receiver(
        &mut self,
        wakeups: &mut Wakeups,
    ) -> Option<Arc<Offer<T>>> {
        let index = self.receivers.iter_mut().position(|listing| {
            let Owner::Task { woken } = &mut listing.owner else {
                return listing.claim();
            };
            if !mem::replace(woken, true) {
                listing.offer.advance(Stage::Open, wakeups);
            }
            false
        })?;
        self.unlist(End::Recv, index)
    }

    pub(super) fn meet_any_receiver(&mut self, wakeups: &mut Wakeups) -> Option<Arc<Offer<T>>> {
        self.meet_committed_receiver(wakeups).or_else(|| {
            let index = self.receivers.iter().position(Listing::claim)?;
            self.unlist(End::Recv, index)
        })
    }

    /// Finds another receiver, now or later, for a message whose own has gone.
    pub(super) fn leave_over(&mut self, message: &mut Option<T>, wakeups: &mut Wakeups) {
        self.arrivals += 1;
        match self.meet_committed_receiver(wakeups) {
            Some(receiver) => receiver.deliver(message, wakeups),
            None => self.left_over.extend(message.take()),
        }
    }

    /// Whether a call at `end` would not have to wait. It cannot meet offers of its own `select`.
    pub(super) fn is_ready(&mut self, end: End, select: Option<&Arc<Signal>>) -> bool {
        let is_available = |listing: &Listing<T>| listing.is_available_to(select);
        self.closed
            || (end == End::Recv && !self.left_over.is_empty())
            || self.at(end.other()).iter().any(is_available)
    }

    /// The most messages that could be received now.
    pub(super) fn on_offer(&self) -> usize {
        self.senders.len() + self.left_over.len()
    }

    /// Returns whether it was open until now.
    pub(super) fn close(&mut self, wakeups: &mut Wakeups) -> bool {
        for listing in self.senders.drain(..).chain(self.receivers.drain(..)) {
            listing.offer.advance(Stage::Void, wakeups);
        }
        !mem::replace(&mut self.closed, true)
    }
}
