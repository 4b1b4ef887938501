//! Waiting for an operation to become possible, as a thread, a task or one case of a select.
//!
//! An *attempt* tries the operation and returns whether the wait is over. A waiter whose attempt
//! has failed enlists, checks whether the operation has become possible, and only then sleeps;
//! whoever makes it possible looks at the list afterwards. So either the check succeeds, or the
//! waiter is found.
//!
//! Each wake-up stands for one message, or room for one. The waiter that gets it must make an
//! attempt after leaving the list, or else hand the wake-up on. A future that is kept but not
//! polled does neither, so a waiter that sees tasks listed at the *other* end, which therefore
//! could proceed, keeps waking more of them until one does.
//!
//! | File | Job |
//! |---|---|
//! | `list`, `tier`, `slot` | the lock-free list of waiters, and its storage |
//! | `seniority` | who goes next, so that nobody starves |
//! | `pace` | whether to spin and yield before sleeping |
//! | `signal` | a thread that sleeps on several lists, or at a rendezvous |
//! | `clock` | deadlines |

pub(super) mod clock;
mod list;
mod pace;
mod seniority;
mod signal;
mod slot;
mod tier;

use std::task::{Poll, Waker};
use std::time::Duration;
use std::{mem, ptr};

use crate::sync::{MODEL, unmodelled};
use crate::sys::park::Parked;
pub(crate) use clock::Deadline;
pub use clock::Patience;
use list::Ticket;
pub(crate) use list::WaitList;
pub(crate) use pace::Pace;
use seniority::Rank;
pub(crate) use signal::{OwnSignal, Signal, block_on};
pub(crate) use slot::Kind;
use slot::Sleeper;

/// How long a thread sleeps when it cannot count on being woken.
const RECHECK: Duration = Duration::from_millis(if MODEL { 0 } else { 1 });

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Send,
    Recv,
}

impl End {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::Send => Self::Recv,
            Self::Recv => Self::Send,
        }
    }
}

/// What waiters need to know of a channel.
pub(crate) trait Waitable {
    /// Whether an attempt at `end` would end the wait. Reads with `SeqCst`.
    fn is_ready(&self, end: End) -> bool;
    /// How many messages have been received, wrapping.
    fn progress(&self) -> usize;
    fn len(&self) -> usize;
    /// The capacity, or `usize::MAX`.
    fn limit(&self) -> usize;
}

/// One end of one channel.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) channel: &'a (dyn Waitable + 'a),
    /// By [`End`].
    pub(crate) lists: &'a [WaitList; 2],
    pub(crate) end: End,
}

impl<'a> Side<'a> {
    #[inline]
    fn list(self) -> &'a WaitList {
        &self.lists[self.end as usize]
    }

    /// Whether a call that has just arrived may go ahead. Asking counts as holding back, so a
    /// senior that never runs is removed in the end.
    #[inline]
    pub(crate) fn admits_newcomer(self) -> bool {
        self.list().allows_overtaking() || self.outlasts_senior()
    }

    #[cold]
    fn outlasts_senior(self) -> bool {
        let seniority = &self.list().seniority;
        !seniority.holds_back(Rank::default(), || self.is_ready())
    }

    pub(crate) fn is_ready(self) -> bool {
        self.channel.is_ready(self.end)
    }

    /// Call it when a selected send has made this side ready, and woken a waiter. That may be a
    /// future that nobody polls, so if tasks remain, this wakes the other end to watch over them.
    #[inline]
    pub(crate) fn rouse(self) {
        if self.list().lists(Kind::Task) {
            self.lists[self.end.other() as usize].wake(1).ignore();
        }
    }

    /// How many operations could proceed.
    fn available(self) -> usize {
        match self.end {
            End::Send => self.channel.limit().saturating_sub(self.channel.len()),
            End::Recv => self.channel.len(),
        }
    }

    /// Repeats `attempt` until it ends the wait. Returns `false` if time ran out first.
    pub(crate) fn block(self, deadline: Deadline, attempt: &mut dyn FnMut() -> bool) -> bool {
        let mut place = Place(self, Waiter::default());
        let waiter = &mut place.1;
        let mut pace = Pace::new();
        match (self.end, self.channel.limit()) {
            (End::Send, capacity) => pace.backlog = capacity,
            (End::Recv, usize::MAX) if pace.lingers() => {
                pace.follow(ptr::from_ref(self.channel).addr(), self.channel.progress());
            }
            (End::Recv, _) => {}
        }
        let progress = || self.channel.progress();
        while !deadline.has_passed() {
            if pace.linger(deadline, progress, || waiter.attempt(self, &mut *attempt)) {
                return true;
            }
            let outlook = waiter.enlist_as(self, Sleeper::Parked(Parked::current()), Kind::Thread);
            if let Some(ticket) = &waiter.ticket {
                let sleep = |timeout| self.list().sleep(ticket, timeout);
                pace.sleep(deadline.min(outlook.deadline()), sleep);
            }
            if waiter.attempt(self, &mut *attempt) {
                return true;
            }
        }
        // A call that is about to give up holds back for nobody.
        attempt()
    }
}

/// What a waiter that has just enlisted should do. The more urgent is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outlook {
    /// Attempt again.
    Ready,
    /// Let others run, and attempt again even if not woken.
    Recheck,
    /// Sleep until woken.
    Sleep,
}

impl Outlook {
    /// How long a thread may sleep.
    pub(crate) fn deadline(self) -> Deadline {
        match self {
            Self::Ready => Deadline::Passed,
            Self::Recheck => Patience::For(RECHECK).deadline(),
            Self::Sleep => Deadline::Never,
        }
    }
}

/// The state of one call's wait on one side. It ends in a successful attempt or in `abandon`.
#[derive(Default)]
pub(crate) struct Waiter {
    ticket: Option<Ticket>,
    /// How many wake-ups it has yet to use. More than one only after it has held back.
    wakeups: u16,
    rank: Rank,
    /// How many times in a row it has found tasks listed at the other end.
    stalls: u16,
}

impl Waiter {
    /// Whether it has nothing to give up.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.ticket.is_none() && self.wakeups == 0 && !self.rank.exists()
    }

    /// Leaves the list, and makes the `attempt` unless it is another's turn.
    #[inline]
    pub(crate) fn attempt(&mut self, side: Side<'_>, attempt: impl FnOnce() -> bool) -> bool {
        self.leave(side);
        let seniority = &side.list().seniority;
        let woken = self.wakeups > 0;
        // Even if woken, since a thread and a task are woken for the same message. It keeps its
        // wake-ups, and `enlist` has it look again for as long as there is something to take.
        let holds_back = seniority.holds_back(self.rank, || side.is_ready());
        let ended = !holds_back && attempt();
        if ended {
            self.wakeups = self.wakeups.saturating_sub(1);
            self.abandon(side);
        } else if woken {
            seniority.claim(&mut self.rank);
            if !holds_back {
                self.wakeups = 0;
            }
        }
        ended
    }

    /// Enlists a task, or a thread that selects.
    pub(crate) fn enlist(&mut self, side: Side<'_>, waker: Waker, kind: Kind) -> Outlook {
        self.enlist_as(side, Sleeper::Waker(waker), kind)
    }

    #[inline]
    fn enlist_as(&mut self, side: Side<'_>, sleeper: Sleeper, kind: Kind) -> Outlook {
        let list = side.list();
        let ticket = self.ticket.insert(list.enlist(sleeper, kind));
        list.seniority.note_slot(self.rank, ticket.0);
        if unmodelled(|| side.is_ready()) {
            // This also starts and ends the senior's grace, for a call that makes no attempt first.
            return match list.seniority.holds_back(self.rank, || true) {
                true => Outlook::Recheck,
                false => Outlook::Ready,
            };
        }
        let others = &side.lists[side.end.other() as usize];
        // Neither end is ready while selected sends hold all the room. See `rouse`.
        let is_ready = || side.channel.is_ready(side.end.other());
        if !others.lists(Kind::Task) || !unmodelled(is_ready) {
            self.stalls = 0;
            return Outlook::Sleep;
        }
        // None the first time, since those that have been woken have most likely yet to run.
        others.prod(Kind::Task, self.stalls.into());
        self.stalls = self.stalls.saturating_add(1);
        Outlook::Recheck
    }

    /// A task's round of waiting. If it `has_just_failed` an attempt, it does not start with one.
    pub(crate) fn poll(
        &mut self,
        side: Side<'_>,
        waker: &Waker,
        mut has_just_failed: bool,
        attempt: &mut dyn FnMut() -> bool,
    ) -> Poll<()> {
        while mem::take(&mut has_just_failed) || !self.attempt(side, &mut *attempt) {
            match self.enlist(side, waker.clone(), Kind::Task) {
                Outlook::Ready => continue,
                Outlook::Recheck => waker.wake_by_ref(),
                Outlook::Sleep => {}
            }
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// Leaves the list, keeping any wake-up that has come.
    #[inline]
    pub(crate) fn leave(&mut self, side: Side<'_>) {
        if let Some(ticket) = self.ticket.take() {
            let woken = side.list().leave(ticket);
            self.wakeups = self.wakeups.saturating_add(woken.into());
        }
    }

    /// Leaves the list, and hands any wake-ups on, unless what they stood for has gone.
    #[inline]
    pub(crate) fn hand_on(&mut self, side: Side<'_>) {
        self.leave(side);
        let wakeups = mem::take(&mut self.wakeups);
        if wakeups > 0 && side.is_ready() {
            side.list().wake(wakeups.into()).ignore();
        }
    }

    /// Ends the wait with no attempt to follow.
    #[inline]
    pub(crate) fn abandon(&mut self, side: Side<'_>) {
        self.hand_on(side);
        self.resign(side);
    }

    #[inline]
    fn resign(&mut self, side: Side<'_>) {
        let Self { rank, .. } = mem::take(self);
        if rank.exists() && side.list().seniority.resign(rank) {
            // Tasks that held back look again by themselves at once, but threads only later.
            side.list().prod(Kind::Thread, side.available());
        }
    }
}

/// Abandons a thread's wait if it times out or unwinds.
struct Place<'a>(Side<'a>, Waiter);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        if !self.1.is_idle() {
            self.1.abandon(self.0);
        }
    }
}
