//! A receive that may wait, on a channel of any capacity or a timer, by a thread or by a task.
//!
//! When one is over, no message in `received` means that the channel is disconnected.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::buffer::Popped;
use super::handle::Handle;
use super::rendezvous::Held;
use super::shared::Shared;
use super::timer::{Alarm, Timer};
use super::wait::{Deadline, End, Kind, OwnSignal, Patience, Waiter, block_on};

/// Where a receiver's messages come from.
pub(super) enum Source<T> {
    Channel(Handle<T, false>),
    Timer(Arc<Timer<T>>),
    Never,
}

/// The state of a task's receive, between polls.
///
/// Its owner calls `cancel`. So a receive that never waits costs one test to drop.
pub(super) struct Receiving<T>(ManuallyDrop<Option<Wait<T>>>);

enum Wait<T> {
    Message(Waiter),
    Sender(Held<T>),
    Time(Option<Box<Alarm>>),
}

impl<T> Source<T> {
    #[inline]
    pub(super) fn channel(&self) -> Option<&Shared<T>> {
        match self {
            Self::Channel(shared) => Some(shared),
            _ => None,
        }
    }

    /// When a timer's next message is due.
    pub(super) fn due(&self) -> Deadline {
        match self {
            Self::Timer(timer) => timer.due(),
            _ => Deadline::Never,
        }
    }

    #[inline]
    pub(super) fn try_recv(&self, received: &mut Option<T>) -> Popped {
        match self {
            Self::Channel(shared) => shared.try_recv(received),
            Self::Timer(timer) if timer.try_recv(received) => Popped::Done,
            _ => Popped::Empty,
        }
    }

    /// Returns `false` if time ran out.
    #[inline]
    pub(super) fn recv(&self, received: &mut Option<T>, patience: Patience) -> bool {
        self.recv_at_once(received) || self.wait_to_recv(received, patience)
    }

    #[inline]
    fn recv_at_once(&self, received: &mut Option<T>) -> bool {
        self.channel().is_some_and(|shared| {
            shared.waiters(End::Recv).allows_overtaking() && shared.pop(received) != Popped::Empty
        })
    }

    #[cold]
    fn wait_to_recv(&self, received: &mut Option<T>, patience: Patience) -> bool {
        let deadline = patience.deadline();
        if let Some(shared) = self.channel()
            && !deadline.has_passed()
        {
            return shared.wait_to_recv(received, deadline);
        }
        loop {
            let is_last = deadline.has_passed();
            if self.try_recv(received) != Popped::Empty {
                return true;
            }
            if is_last {
                return false;
            }
            // Nobody can wake it, so there is nothing to linger for.
            let signal = OwnSignal::new();
            signal.reset();
            signal.sleep(deadline.min(self.due()).remaining());
        }
    }
}

impl<T> Shared<T> {
    fn wait_to_recv(&self, received: &mut Option<T>, deadline: Deadline) -> bool {
        let Some(place) = self.buffer.rendezvous() else {
            let attempt = &mut || self.pop(received) != Popped::Empty;
            return self.side(End::Recv).block(deadline, attempt);
        };
        let mut held = None;
        block_on(deadline, &mut |waker| {
            self.meet_sender(&mut held, received, waker, Kind::Thread)
        });
        held.is_none_or(|offer| {
            place.withdraw_recv(&offer, received);
            received.is_some()
        })
    }

    fn meet_sender(
        &self,
        held: &mut Held<T>,
        received: &mut Option<T>,
        waker: &Waker,
        kind: Kind,
    ) -> Poll<()> {
        let poll = self.place().poll_recv(held, received, waker, kind);
        if poll.is_pending() {
            self.announce(End::Recv);
        }
        poll
    }
}

impl<T> Receiving<T> {
    #[inline]
    pub(super) fn new() -> Self {
        Self(ManuallyDrop::new(None))
    }

    #[inline]
    pub(super) fn poll(&mut self, source: &Source<T>, waker: &Waker) -> Poll<Option<T>> {
        let mut received = None;
        if self.0.is_some() || !source.recv_at_once(&mut received) {
            std::task::ready!(self.wait(source, &mut received, waker));
        }
        Poll::Ready(received)
    }

    #[inline(never)]
    fn wait(&mut self, source: &Source<T>, received: &mut Option<T>, waker: &Waker) -> Poll<()> {
        let is_new = self.0.is_none();
        let wait = self.0.get_or_insert_with(|| match source.channel() {
            None => Wait::Time(None),
            Some(shared) if shared.buffer.rendezvous().is_some() => Wait::Sender(None),
            Some(_) => Wait::Message(Waiter::default()),
        });
        let poll = match (wait, source.channel()) {
            (Wait::Message(waiter), Some(shared)) => {
                let attempt = &mut || shared.pop(received) != Popped::Empty;
                waiter.poll(shared.side(End::Recv), waker, is_new, attempt)
            }
            (Wait::Sender(held), Some(shared)) => {
                shared.meet_sender(held, received, waker, Kind::Task)
            }
            _ if source.try_recv(received) == Popped::Done => Poll::Ready(()),
            (wait, _) => {
                let set = |time| Box::new(Alarm::set(time, waker.clone()));
                *wait = Wait::Time(source.due().time().map(set));
                Poll::Pending
            }
        };
        poll.map(|()| *self.0 = None)
    }

    /// Stops waiting, having taken nothing.
    #[inline]
    pub(super) fn cancel(&mut self, source: &Source<T>) {
        if self.0.is_some() {
            self.give_up(source);
        }
    }

    #[cold]
    fn give_up(&mut self, source: &Source<T>) {
        match (self.0.take(), source.channel()) {
            (Some(Wait::Message(mut waiter)), Some(shared)) => {
                waiter.abandon(shared.side(End::Recv))
            }
            (Some(Wait::Sender(Some(offer))), Some(shared)) => {
                shared.place().cancel_recv(&offer);
                shared.announce(End::Send);
            }
            (Some(Wait::Time(alarm)), _) => drop(alarm),
            _ => {}
        }
    }
}
