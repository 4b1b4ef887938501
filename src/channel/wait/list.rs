//! The lock-free list of those who wait on one side of a channel.
//!
//! A waker *claims* a waiter, wakes it, and only then unlists it. A waker that stalls on the way
//! thus leaves the waiter in view, and the next one wakes it too before it looks for a claim of
//! its own. Once a waiter is unlisted the fast path is back, however long it takes to run.
//!
//! Threads and tasks are woken apart, each in a rotation of their own, so that no thread sleeps
//! through a message because its wake-up went to a future that nobody polls.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::seniority::Seniority;
use super::slot::{Kind, Sleeper};
use super::tier::{FirstTier, Tier};
use crate::panics::Panics;
use crate::sync::AtomicU32;

#[repr(C)] // What every call reads comes first, and so shares a cache line.
pub(crate) struct WaitList {
    pub(super) seniority: Seniority,
    /// For each kind, the number of the slot at which the next search starts.
    turns: [AtomicU32; 2],
    first: FirstTier,
}

/// A waiter's hold on a slot, by number.
pub(super) struct Ticket(pub(super) u32);

impl WaitList {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            seniority: Seniority::default(),
            turns: Default::default(),
            first: FirstTier::new(),
        }
    }

    /// Preallocates for `threads`, each of which holds or visits one slot at a time.
    #[inline]
    pub(crate) fn reserve(&self, threads: usize) {
        self.first.reserve(threads);
    }

    /// Whether a call that may wait can go ahead, with no waiter to think of.
    #[inline]
    pub(crate) fn allows_overtaking(&self) -> bool {
        !self.seniority.is_claimed()
    }

    /// Whether a waiter of that `kind` is likely to be listed.
    #[inline]
    pub(crate) fn lists(&self, kind: Kind) -> bool {
        self.first.lists(kind)
    }

    /// Wakes up to `count` waiters of each kind. Call it after the `SeqCst` write that they wait
    /// for.
    #[inline]
    pub(crate) fn wake(&self, count: usize) -> Panics {
        match self.is_in_use() {
            true => self.wake_each_kind(count),
            false => Panics::default(),
        }
    }

    /// Whether `wake` would look for a waiter.
    #[inline]
    pub(crate) fn is_in_use(&self) -> bool {
        self.first.is_in_use()
    }

    /// Wakes every waiter, for good: from now on no call has to wait.
    #[inline]
    pub(crate) fn release(&self) -> Panics {
        self.seniority.clear();
        self.wake(usize::MAX)
    }

    /// Wakes up to `count` waiters of one `kind`, beyond those that are owed a wake-up.
    #[inline]
    pub(crate) fn prod(&self, kind: Kind, count: usize) {
        if self.lists(kind) {
            self.wake_in_turn(kind, count).ignore();
        }
    }

    #[cold]
    fn wake_each_kind(&self, count: usize) -> Panics {
        let wake = |kind| match self.lists(kind) {
            true => self.wake_in_turn(kind, count),
            false => Panics::default(),
        };
        wake(Kind::Thread).and(wake(Kind::Task))
    }

    /// Tries the senior, and then passes once over the slots, until it has made `wanted` claims.
    #[inline(never)]
    fn wake_in_turn(&self, kind: Kind, wanted: usize) -> Panics {
        let mut search = Search {
            kind,
            wanted,
            last: None,
            panics: Panics::default(),
        };
        let turn = &self.turns[kind as usize];
        let start = turn.load(Relaxed) as usize;
        if let Some(slot) = self.seniority.slot() {
            self.search(&mut search, slot..slot + 1);
            search.last = None;
        }
        self.search(&mut search, start..usize::MAX);
        self.search(&mut search, 0..start);
        if let Some(last) = search.last {
            turn.store(last as u32 + 1, Relaxed);
        }
        search.panics
    }

    #[inline(always)]
    fn search(&self, search: &mut Search, numbers: Range<usize>) {
        let first = self.first.view();
        search.through(first, numbers.clone());
        if search.wanted > 0 && numbers.end > first.end() && self.first.overflows() {
            search.after(&self.first, numbers);
        }
    }

    /// Lists `sleeper`. It must then check, with `SeqCst`, that it still has to wait.
    #[inline]
    pub(super) fn enlist(&self, sleeper: Sleeper, kind: Kind) -> Ticket {
        let listed = self.first.view().list(sleeper, kind);
        Ticket(listed.unwrap_or_else(|sleeper| self.enlist_later(sleeper, kind)) as u32)
    }

    #[cold]
    fn enlist_later(&self, mut sleeper: Sleeper, kind: Kind) -> usize {
        let mut tier = self.first.view();
        loop {
            tier = tier.next_or_grow(0);
            match tier.list(sleeper, kind) {
                Ok(number) => return number,
                Err(unlisted) => sleeper = unlisted,
            }
        }
    }

    /// Sleeps until the ticket is claimed, for at most `timeout`. May return early.
    pub(super) fn sleep(&self, ticket: &Ticket, timeout: Option<Duration>) {
        let number = ticket.0 as usize;
        self.tier_of(number).slot(number).sleep(timeout);
    }

    /// Gives up the ticket. Returns whether a waker had claimed it.
    pub(super) fn leave(&self, ticket: Ticket) -> bool {
        let (first, number) = (self.first.view(), ticket.0 as usize);
        match number < first.end() {
            true => close(first, number),
            false => close(self.tier_of(number), number),
        }
    }

    fn tier_of(&self, number: usize) -> Tier<'_> {
        let mut tier = self.first.view();
        while number >= tier.end() {
            tier = (tier.next()).expect("a ticket goes back to the list that issued it");
        }
        tier
    }
}

#[inline(always)]
fn close(tier: Tier<'_>, number: usize) -> bool {
    tier.unlist(number);
    tier.slot(number).close(|| tier.vacate(number))
}

/// A waker's search for waiters of one kind.
struct Search {
    kind: Kind,
    /// How many more claims it is to make.
    wanted: usize,
    /// The slot of its latest claim.
    last: Option<usize>,
    panics: Panics,
}

impl Search {
    #[inline(always)]
    fn through(&mut self, tier: Tier<'_>, mut numbers: Range<usize>) {
        while self.wanted > 0
            && let Some(number) = tier.first_listed(numbers.clone(), self.kind)
        {
            numbers.start = number + 1;
            let Some(visit) = tier.slot(number).visit(|| tier.vacate(number)) else {
                continue;
            };
            if self.panics.catch(|| visit.wake()) && visit.claimed(self.kind) {
                (self.wanted, self.last) = (self.wanted - 1, Some(number));
            }
            // The visit keeps the slot from being reused, so this cannot unlist a later waiter.
            tier.unlist(number);
            // This may drop the waker, which is an executor's code too.
            self.panics.catch(|| drop(visit));
        }
    }

    #[cold]
    fn after(&mut self, first: &FirstTier, numbers: Range<usize>) {
        let mut tier = first.view();
        while self.wanted > 0
            && let Some(next) = tier.next()
        {
            tier = next;
            self.through(tier, numbers.clone());
        }
    }
}
