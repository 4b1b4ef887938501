//! Waiting for an operation to become possible, as a thread or as a task.
//!
//! An *attempt* tries the operation and returns whether the wait is over. A waiter enlists,
//! attempts, and only then sleeps; whoever makes the operation possible looks at the list
//! afterwards. So either the attempt succeeds, or the waiter is found.
//!
//! Each wake-up stands for one message, or room for one. The waiter that gets it must make an
//! attempt after leaving the list, or else hand the wake-up on.

mod list;
mod slot;
mod tier;

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crate::sync::{MODEL, spin_loop, thread};
pub(crate) use list::{Ticket, WaitList};
use slot::Sleeper;

/// The pauses between a thread's first attempts, in spins.
const SPINS: &[u32] = if MODEL { &[] } else { &[4, 8, 16, 32, 64] };
/// How often it then offers its CPU, which the other end may need, before it sleeps.
const YIELDS: usize = if MODEL { 0 } else { 4 };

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

impl WaitList {
    /// Repeats `attempt`, which has just failed, until it ends the wait. Returns `false` if time
    /// ran out first.
    pub(crate) fn block(&self, patience: Patience, attempt: &mut dyn FnMut() -> bool) -> bool {
        let deadline = patience.deadline();
        let expired = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        for round in 0..SPINS.len() + YIELDS {
            if expired() {
                return false;
            }
            match SPINS.get(round) {
                Some(&spins) => (0..spins).for_each(|_| spin_loop()),
                None => thread::yield_now(),
            }
            if attempt() {
                return true;
            }
        }
        self.sleep_between(attempt, || {
            match deadline {
                None => thread::park(),
                Some(deadline) => {
                    std::thread::park_timeout(deadline.saturating_duration_since(Instant::now()));
                }
            }
            !expired()
        })
    }

    /// Alternates `attempt` with `park`, which returns whether there is time for another round.
    pub(crate) fn sleep_between(
        &self,
        attempt: &mut dyn FnMut() -> bool,
        mut park: impl FnMut() -> bool,
    ) -> bool {
        let mut place = Place {
            list: self,
            ticket: None,
        };
        loop {
            let sleeper = Sleeper::Thread(thread::current());
            if self.enlist_and_attempt(&mut place.ticket, sleeper, attempt) {
                return true;
            }
            let time_remains = park();
            self.leave(&mut place.ticket);
            if attempt() {
                return true;
            }
            if !time_remains {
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
        if attempt() || self.enlist_and_attempt(ticket, Sleeper::Task(waker.clone()), &mut attempt)
        {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    /// Leaves the list with no attempt to follow.
    #[inline]
    pub(crate) fn abandon(&self, ticket: &mut Option<Ticket>) {
        if self.leave(ticket) {
            self.wake_one();
        }
    }

    /// Stays listed only if the attempt fails.
    fn enlist_and_attempt(
        &self,
        ticket: &mut Option<Ticket>,
        sleeper: Sleeper,
        attempt: &mut dyn FnMut() -> bool,
    ) -> bool {
        *ticket = Some(self.enlist(sleeper));
        let over = attempt();
        if over {
            // A wake-up that came meanwhile may stand for a later message than the one taken.
            self.abandon(ticket);
        }
        over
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
