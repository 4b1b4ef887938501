//! A receive that may wait, on a channel of any capacity or a timer, by a thread or by a task.
//!
//! When one is over, no message in `received` means that the channel is disconnected.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::buffer::Popped;
use super::handle::Handle;
use super::rendezvous::ReceivingTask;
use super::shared::Shared;
use super::timer::{Alarm, Timer};
use super::wait::{Deadline, End, Kind, Signal, Timeout, Waiter};

/// Where a receiver's messages come from.
pub(super) enum Source<T> {
    Channel(Handle<T, false>),
    Timer(Arc<Timer<T>>),
    Never,
}

/// The state of a task's receive, between polls.
///
/// Its owner calls `cancel`. So a receive that never waits costs one test to drop.
pub(super) struct Receiving(ManuallyDrop<Option<Wait>>);

enum Wait {
    Message(Waiter),
    Sender(ReceivingTask),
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
    pub(super) fn recv(&self, received: &mut Option<T>, timeout: Timeout) -> bool {
        self.recv_at_once(received, Kind::Thread) == Some(true)
            || self.wait_to_recv(received, timeout)
    }

    /// Whether an attempt has ended the receive. `None` if it made none, as when a message is owed.
    #[inline]
    fn recv_at_once(&self, received: &mut Option<T>, kind: Kind) -> Option<bool> {
        let shared = self.channel()?;
        (shared.admits(End::Recv, kind)).then(|| shared.pop(received) != Popped::Empty)
    }

    #[cold]
    fn wait_to_recv(&self, received: &mut Option<T>, timeout: Timeout) -> bool {
        let deadline = timeout.deadline();
        let Some(shared) = self.channel().filter(|_| !deadline.has_passed()) else {
            let attempt = &mut || self.try_recv(received) != Popped::Empty;
            return poll_until(deadline, &|| self.due(), attempt);
        };
        if let Some(mut call) = shared.rendezvous(End::Recv, received) {
            return call.recv(deadline);
        }
        let attempt = &mut || shared.buffer.pop(received) != Popped::Empty;
        let is_over = shared.side(End::Recv).block(deadline, attempt);
        shared
            .waiters
            .notify(End::Send, received.is_some().into())
            .ignore();
        is_over
    }
}

/// Makes an `attempt` at once, and whenever a timer is `due`. Returns `false` if time ran out.
fn poll_until(
    deadline: Deadline,
    due: &dyn Fn() -> Deadline,
    attempt: &mut dyn FnMut() -> bool,
) -> bool {
    loop {
        let is_last = deadline.has_passed();
        if attempt() {
            return true;
        }
        if is_last {
            return false;
        }
        Signal::new().sleep(deadline.min(due()));
    }
}

impl Receiving {
    #[inline]
    pub(super) fn new() -> Self {
        Self(ManuallyDrop::new(None))
    }

    #[inline]
    pub(super) fn poll<T>(
        &mut self,
        source: &Source<T>,
        waker: &Waker,
        kind: Kind,
    ) -> Poll<Option<T>> {
        let mut received = None;
        let at_once = match *self.0 {
            None => source.recv_at_once(&mut received, kind),
            Some(_) => None,
        };
        if at_once != Some(true) {
            std::task::ready!(self.wait(source, &mut received, waker, kind, at_once.is_some()));
        }
        Poll::Ready(received)
    }

    #[inline(never)]
    fn wait<T>(
        &mut self,
        source: &Source<T>,
        received: &mut Option<T>,
        waker: &Waker,
        kind: Kind,
        has_failed: bool,
    ) -> Poll<()> {
        let Some(shared) = source.channel() else {
            let is_done = source.try_recv(received) == Popped::Done;
            return self.wait_for_time((!is_done).then(|| source.due()), waker);
        };
        let wait = self
            .0
            .get_or_insert_with(|| match shared.buffer.rendezvous() {
                Some(_) => Wait::Sender(ReceivingTask::default()),
                None => Wait::Message(Waiter::default()),
            });
        let poll = match (wait, shared.rendezvous(End::Recv, received)) {
            (Wait::Sender(task), Some(mut call)) => call.poll_recv(task, waker, kind),
            (Wait::Message(waiter), _) => {
                let attempt = &mut || shared.pop(received) != Popped::Empty;
                waiter.poll(shared.side(End::Recv), kind, waker, has_failed, attempt)
            }
            _ => unreachable!("the source never changes"),
        };
        poll.map(|()| *self.0 = None)
    }

    /// Sets an alarm for when a timer's message is `due`, or ends the wait if there is `None`.
    fn wait_for_time(&mut self, due: Option<Deadline>, waker: &Waker) -> Poll<()> {
        let set = |time| Box::new(Alarm::set(time, waker.clone()));
        *self.0 = due.map(|due| Wait::Time(due.time().map(set)));
        due.map_or(Poll::Ready(()), |_| Poll::Pending)
    }

    /// Stops waiting, having taken nothing.
    #[inline]
    pub(super) fn cancel<T>(&mut self, source: &Source<T>) {
        if self.0.is_some() {
            self.give_up(source);
        }
    }

    #[cold]
    fn give_up<T>(&mut self, source: &Source<T>) {
        match (self.0.take(), source.channel()) {
            (Some(Wait::Message(mut waiter)), Some(shared)) => waiter.leave(shared.side(End::Recv)),
            (Some(Wait::Sender(task)), Some(shared)) => {
                if let Some(mut call) = shared.rendezvous(End::Recv, &mut None) {
                    call.cancel_recv(task);
                }
            }
            (Some(Wait::Time(alarm)), _) => drop(alarm),
            _ => {}
        }
    }
}
