//! The lock-free list of those who wait on one side of a channel.
//!
//! A waker *claims* a waiter, wakes it, and only then unlists it. A waker that stalls on the way
//! thus leaves the waiter in view, and the next one wakes it too before it looks for a claim of
//! its own. Once a waiter is unlisted the fast path is back, however long it takes to run.

use std::any::Any;
use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::slot::Sleeper;
use super::tier::{Tier, TierLink};
use crate::sync::{AtomicUsize, MODEL};

/// The size of a first tier that was not preallocated.
const FIRST_TIER: usize = if MODEL { 1 } else { 4 };

type Panic = Box<dyn Any + Send>;

pub(crate) struct WaitList {
    /// Never less than the number of listed waiters: raised before listing, lowered after unlisting.
    listed: AtomicUsize,
    /// The number of the slot at which the next search starts, so that each gets its turn.
    turn: AtomicUsize,
    first: TierLink,
}

/// A waiter's hold on a slot, by number.
pub(crate) struct Ticket(usize);

impl WaitList {
    /// Preallocates for `threads`, each of which holds or visits one slot at a time.
    pub(crate) fn with_capacity(threads: usize) -> Self {
        Self {
            listed: AtomicUsize::new(0),
            turn: AtomicUsize::new(0),
            first: TierLink::new((threads != 0).then(|| Tier::new(0, threads))),
        }
    }

    /// Wakes one waiter, if there is any. Call it after the `SeqCst` write that it waits for.
    #[inline]
    pub(crate) fn wake_one(&self) {
        if self.has_waiters() {
            self.wake(1);
        }
    }

    /// Wakes every waiter. Call it after the `SeqCst` write that they wait for.
    pub(crate) fn wake_all(&self) {
        if self.has_waiters() {
            self.wake(usize::MAX);
        }
    }

    #[inline]
    fn has_waiters(&self) -> bool {
        // Pairs with the last write of `enlist`. If that came first, this thread sees the waiter's
        // slot as listed. If not, the waiter's attempt sees what this thread has just written.
        self.listed.load(SeqCst) != 0
    }

    /// Passes once over the listed slots, or until it has made `wanted` claims. If wakers panic,
    /// it finishes first, and then passes on the first panic.
    #[cold]
    fn wake(&self, wanted: usize) {
        let mut panic = None;
        self.wake_in_turn(wanted, &mut panic);
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    fn wake_in_turn(&self, mut wanted: usize, panic: &mut Option<Panic>) {
        let turn = self.turn.load(Relaxed);
        for numbers in [turn..usize::MAX, 0..turn] {
            for tier in self.tiers() {
                for number in tier.listed_among(&numbers) {
                    if self.wake_slot(tier, number, panic) {
                        wanted -= 1;
                        if wanted == 0 {
                            return self.turn.store(number + 1, Relaxed);
                        }
                    }
                }
            }
        }
    }

    /// Returns whether this call made the claim, and the waiter was woken.
    fn wake_slot(&self, tier: &Tier, number: usize, panic: &mut Option<Panic>) -> bool {
        let Some(visit) = tier.slot(number).visit(|| tier.vacate(number)) else {
            return false;
        };
        let woken = catch_unwind(AssertUnwindSafe(|| visit.wake()));
        // The visit keeps the slot from being reused, so this cannot unlist a later waiter.
        self.unlist(tier, number);
        match woken {
            Ok(()) => visit.made_the_claim(),
            Err(payload) => {
                panic.get_or_insert(payload);
                false
            }
        }
    }

    /// Lists `sleeper`. Its next attempt must read with `SeqCst`.
    pub(super) fn enlist(&self, mut sleeper: Sleeper) -> Ticket {
        // Not later: a waker that unlisted the slot first would lower the count too far, and hide
        // another waiter.
        self.listed.fetch_add(1, Relaxed);
        let mut tier = self.first.get_or_insert(|| Tier::new(0, FIRST_TIER));
        let number = loop {
            match tier.list(sleeper) {
                Ok(number) => break number,
                Err(unlisted) => (tier, sleeper) = (tier.next_or_grow(), unlisted),
            }
        };
        // Changes nothing, but publishes all of the above to `has_waiters`.
        self.listed.fetch_add(0, SeqCst);
        Ticket(number)
    }

    /// Sleeps until the ticket is claimed, for at most `timeout`. May return early.
    pub(super) fn sleep(&self, &Ticket(number): &Ticket, timeout: Option<Duration>) {
        self.tier_of(number).slot(number).sleep(timeout);
    }

    /// Gives up the ticket, if there is one. Returns whether a waker had claimed it.
    #[inline]
    pub(crate) fn leave(&self, ticket: &mut Option<Ticket>) -> bool {
        ticket.take().is_some_and(|ticket| self.close(ticket))
    }

    fn close(&self, Ticket(number): Ticket) -> bool {
        let tier = self.tier_of(number);
        self.unlist(tier, number);
        tier.slot(number).close(|| tier.vacate(number))
    }

    fn unlist(&self, tier: &Tier, number: usize) {
        if tier.unlist(number) {
            self.listed.fetch_sub(1, Relaxed);
        }
    }

    fn tier_of(&self, number: usize) -> &Tier {
        let tier = self.tiers().find(|tier| number < tier.end());
        tier.expect("a ticket goes back to the list that issued it")
    }

    fn tiers(&self) -> impl Iterator<Item = &Tier> {
        // Lazy, so that a search that ends in one tier does not load the link to the next.
        let mut last: Option<&Tier> = None;
        iter::from_fn(move || {
            last = Some(last.map_or(&self.first, Tier::next).get()?);
            last
        })
    }
}
