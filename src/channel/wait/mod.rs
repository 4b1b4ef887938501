//! Waiting for an operation to become possible, as a thread or as a task.
//!
//! An *attempt* tries the operation and returns whether the wait is over. A waiter enlists,
//! attempts, and only then sleeps; whoever makes the operation possible looks at the list
//! afterwards. So either the attempt succeeds, or the waiter is found.
//!
//! Each wake-up stands for one message, or room for one. The waiter that gets it must make an
//! attempt after leaving the list, or else hand the wake-up on.

mod list;
mod pace;
mod slot;
mod tier;

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crate::sys::park::Parked;
pub(crate) use list::{Ticket, WaitList};
pub(crate) use pace::Streak;
use slot::Sleeper;

/// How long a thread is prepared to wait.
#[derive(Clone, Copy)]
pub(crate) enum Patience {
    Forever,
    For(Duration),
    Until(Instant),
}

impl Patience {
    fn deadline(self) -> Option<Instant> {
        match self {
            Self::Forever => None,
            // A time beyond the clock's range never comes.
            Self::For(timeout) => Instant::now().checked_add(timeout),
            Self::Until(deadline) => Some(deadline),
        }
    }
}

fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

impl WaitList {
    /// Repeats `attempt`, which has just failed, until it ends the wait, starting after `pause`
    /// spins. Returns `false` if time ran out first.
    pub(crate) fn block(
        &self,
        patience: Patience,
        pause: usize,
        attempt: &mut dyn FnMut() -> bool,
    ) -> bool {
        let deadline = patience.deadline();
        !has_passed(deadline)
            && (pace::linger(pause, deadline, attempt) || self.sleep_between(deadline, attempt))
    }

    /// Sleeps between attempts. Returns `false` if the one after `deadline` fails too.
    pub(crate) fn sleep_between(
        &self,
        deadline: Option<Instant>,
        attempt: &mut dyn FnMut() -> bool,
    ) -> bool {
        let mut place = Place {
            list: self,
            ticket: None,
        };
        loop {
            let sleeper = Sleeper::Thread(Parked::current());
            let Some(ticket) = self.enlist_and_attempt(&mut place.ticket, sleeper, attempt) else {
                return true;
            };
            let timeout = deadline.map(|end| end.saturating_duration_since(Instant::now()));
            if timeout != Some(Duration::ZERO) {
                self.sleep(ticket, timeout);
            }
            let last_attempt = has_passed(deadline);
            self.leave(&mut place.ticket);
            if attempt() {
                return true;
            }
            if last_attempt {
                return false;
            }
        }
    }

    /// A task's round of waiting. The future keeps `ticket`, and abandons it when dropped.
    #[inline]
    pub(crate) fn poll(
        &self,
        ticket: &mut Option<Ticket>,
        waker: &Waker,
        mut attempt: impl FnMut() -> bool,
    ) -> Poll<()> {
        self.leave(ticket);
        if attempt() {
            return Poll::Ready(());
        }
        match self.enlist_and_attempt(ticket, Sleeper::Task(waker.clone()), &mut attempt) {
            None => Poll::Ready(()),
            Some(_) => Poll::Pending,
        }
    }

    /// Leaves the list with no attempt to follow.
    #[inline]
    pub(crate) fn abandon(&self, ticket: &mut Option<Ticket>) {
        if self.leave(ticket) {
            self.wake_one();
        }
    }

    /// Stays listed, and returns the ticket, only if the attempt fails.
    fn enlist_and_attempt<'a>(
        &self,
        ticket: &'a mut Option<Ticket>,
        sleeper: Sleeper,
        attempt: &mut dyn FnMut() -> bool,
    ) -> Option<&'a Ticket> {
        *ticket = Some(self.enlist(sleeper));
        if attempt() {
            // A wake-up that came meanwhile may stand for a later message than the one taken.
            self.abandon(ticket);
        }
        ticket.as_ref()
    }
}

/// Gives up a thread's ticket if its attempt unwinds, as when another task's waker panics.
struct Place<'a> {
    list: &'a WaitList,
    ticket: Option<Ticket>,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.list.abandon(&mut self.ticket);
    }
}
