//! A send that may wait, on a channel of any capacity, by a thread or by a task.
//!
//! When one is over, a message in `unsent` means that the channel is closed.

use std::task::{Poll, Waker};

use super::buffer::Pushed;
use super::rendezvous::Id;
use super::shared::Shared;
use super::wait::{End, Kind, Timeout, Waiter};

/// The state of a task's send, between polls. Its owner calls `cancel`.
pub(super) struct Sending<T> {
    pub(super) unsent: Option<T>,
    wait: Option<Wait>,
}

enum Wait {
    Room(Waiter),
    /// At capacity 0, where the channel has the message meanwhile.
    Receiver(Id),
}

impl<T> Shared<T> {
    /// Returns `false` if time ran out.
    #[inline]
    pub(super) fn send(&self, unsent: &mut Option<T>, timeout: Timeout) -> bool {
        self.send_at_once(unsent, Kind::Thread) == Some(true) || self.wait_to_send(unsent, timeout)
    }

    /// Whether an attempt has ended the send. `None` if it made none, since room is owed to others.
    #[inline]
    fn send_at_once(&self, unsent: &mut Option<T>, kind: Kind) -> Option<bool> {
        (self.admits(End::Send, kind)).then(|| self.push(unsent) != Pushed::Full)
    }

    #[cold]
    fn wait_to_send(&self, unsent: &mut Option<T>, timeout: Timeout) -> bool {
        let deadline = timeout.deadline();
        if deadline.has_passed() {
            return self.try_send(unsent) != Pushed::Full;
        }
        if let Some(mut call) = self.rendezvous(End::Send, unsent) {
            return call.send(deadline);
        }
        let attempt = &mut || self.buffer.push(unsent) != Pushed::Full;
        let is_over = self.side(End::Send).block(deadline, attempt);
        self.waiters
            .notify(End::Recv, unsent.is_none().into())
            .resume();
        is_over
    }
}

impl<T> Sending<T> {
    #[inline]
    pub(super) fn new(unsent: Option<T>) -> Self {
        Self { unsent, wait: None }
    }

    /// Whether it has a message that has yet to be sent or refused.
    #[inline]
    #[cfg(feature = "futures")]
    pub(super) fn is_under_way(&self) -> bool {
        self.unsent.is_some() || self.wait.is_some()
    }

    #[inline]
    pub(super) fn poll(&mut self, shared: &Shared<T>, waker: &Waker, kind: Kind) -> Poll<()> {
        let mut at_once = None;
        if self.wait.is_none() {
            assert!(self.unsent.is_some(), "this send has already completed");
            at_once = shared.send_at_once(&mut self.unsent, kind);
        }
        match at_once {
            Some(true) => Poll::Ready(()),
            _ => self.wait(shared, waker, kind, at_once.is_some()),
        }
    }

    #[inline(never)]
    fn wait(
        &mut self,
        shared: &Shared<T>,
        waker: &Waker,
        kind: Kind,
        has_failed: bool,
    ) -> Poll<()> {
        let (unsent, side) = (&mut self.unsent, shared.side(End::Send));
        let wait = self
            .wait
            .get_or_insert_with(|| match shared.buffer.rendezvous() {
                Some(_) => Wait::Receiver(0),
                None => Wait::Room(Waiter::default()),
            });
        let poll = match (wait, shared.rendezvous(End::Send, unsent)) {
            (Wait::Receiver(id), Some(mut call)) => call.poll_send(id, waker, kind),
            (Wait::Receiver(_), None) => unreachable!("the capacity never changes"),
            (Wait::Room(waiter), _) => waiter.poll(side, kind, waker, has_failed, &mut || {
                shared.push(unsent) != Pushed::Full
            }),
        };
        poll.map(|()| self.wait = None)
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
        match (
            self.wait.take(),
            shared.rendezvous(End::Send, &mut self.unsent),
        ) {
            (Some(Wait::Room(mut waiter)), _) => waiter.leave(shared.side(End::Send)),
            (Some(Wait::Receiver(id)), Some(mut call)) => _ = call.cancel_send(id),
            _ => {}
        }
    }
}
