//! A send that may wait, on a channel of any capacity, by a thread or by a task.
//!
//! When one is over, a message in `unsent` means that the channel is closed.

use std::mem::ManuallyDrop;
use std::task::{Poll, Waker};

use super::buffer::Pushed;
use super::rendezvous::Held;
use super::shared::Shared;
use super::wait::{End, Patience, Waiter, block_on};

/// The state of a task's send, between polls.
pub(super) struct Sending<T> {
    pub(super) unsent: Option<T>,
    /// Its owner calls `cancel`. So a send that never waits costs one test to drop.
    wait: ManuallyDrop<Option<Wait<T>>>,
}

enum Wait<T> {
    Room(Waiter),
    Receiver(Held<T>),
}

impl<T> Shared<T> {
    /// Returns `false` if time ran out.
    #[inline]
    pub(super) fn send(&self, unsent: &mut Option<T>, patience: Patience) -> bool {
        self.send_at_once(unsent) || self.wait_to_send(unsent, patience)
    }

    #[inline]
    fn send_at_once(&self, unsent: &mut Option<T>) -> bool {
        self.waiters(End::Send).allows_overtaking() && self.push(unsent) != Pushed::Full
    }

    #[cold]
    fn wait_to_send(&self, unsent: &mut Option<T>, patience: Patience) -> bool {
        let deadline = patience.deadline();
        if deadline.has_passed() {
            return self.try_send(unsent) != Pushed::Full;
        }
        let Some(place) = self.buffer.rendezvous() else {
            let attempt = &mut || self.push(unsent) != Pushed::Full;
            return self.side(End::Send).block(deadline, attempt);
        };
        let mut held = None;
        block_on(deadline, &mut |waker| {
            self.meet_receiver(&mut held, unsent, waker)
        });
        held.is_none_or(|offer| {
            place.cancel_send(&offer, unsent);
            unsent.is_none()
        })
    }

    fn meet_receiver(&self, held: &mut Held<T>, unsent: &mut Option<T>, waker: &Waker) -> Poll<()> {
        let poll = self.place().poll_send(held, unsent, waker.clone());
        if poll.is_pending() {
            self.announce(End::Send);
        }
        poll
    }
}

impl<T> Sending<T> {
    #[inline]
    pub(super) fn new(unsent: Option<T>) -> Self {
        let wait = ManuallyDrop::new(None);
        Self { unsent, wait }
    }

    /// Whether it has a message that has yet to be sent or refused.
    #[inline]
    #[cfg(feature = "futures")]
    pub(super) fn is_under_way(&self) -> bool {
        self.unsent.is_some() || self.wait.is_some()
    }

    #[inline]
    pub(super) fn poll(&mut self, shared: &Shared<T>, waker: &Waker) -> Poll<()> {
        if self.wait.is_none() {
            assert!(self.unsent.is_some(), "this send has already completed");
            if shared.send_at_once(&mut self.unsent) {
                return Poll::Ready(());
            }
        }
        self.wait(shared, waker)
    }

    #[inline(never)]
    fn wait(&mut self, shared: &Shared<T>, waker: &Waker) -> Poll<()> {
        let (unsent, is_new) = (&mut self.unsent, self.wait.is_none());
        let place = shared.buffer.rendezvous();
        let start = || place.map_or(Wait::Room(Waiter::default()), |_| Wait::Receiver(None));
        let poll = match self.wait.get_or_insert_with(start) {
            Wait::Room(waiter) => {
                let attempt = &mut || shared.push(unsent) != Pushed::Full;
                waiter.poll(shared.side(End::Send), waker, is_new, attempt)
            }
            Wait::Receiver(held) => shared.meet_receiver(held, unsent, waker),
        };
        poll.map(|()| *self.wait = None)
    }

    /// Stops waiting. The message is then in `unsent`, unless it has been received.
    #[inline]
    pub(super) fn cancel(&mut self, shared: &Shared<T>) {
        if self.wait.is_some() {
            self.give_up(shared);
        }
    }

    #[cold]
    fn give_up(&mut self, shared: &Shared<T>) {
        match self.wait.take() {
            Some(Wait::Room(mut waiter)) => waiter.abandon(shared.side(End::Send)),
            Some(Wait::Receiver(Some(offer))) => {
                shared.place().cancel_send(&offer, &mut self.unsent)
            }
            _ => {}
        }
    }
}
