//! One waiter's place: whom to wake, and whether someone has undertaken to.
//!
//! The waiter *opens* a vacant slot and later *closes* it. While it is open, any number of wakers
//! may *visit*. Nobody waits for anybody: whoever is last to go empties the slot.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::task::Waker;
use std::time::Duration;

use crate::sync::{AtomicU32, UnsafeCell};
use crate::sys::park::{Parked, park};

pub(super) enum Sleeper {
    Thread(Parked),
    Task(Waker),
}

const OPEN: u32 = 1;
const CLAIMED: u32 = 2;
/// The waiter is a thread that has gone to sleep, or is about to.
const ASLEEP: u32 = 4;
const VISITOR: u32 = 8;

pub(super) struct Slot {
    /// `OPEN`, `CLAIMED`, `ASLEEP` and a count of `VISITOR`s.
    ///
    /// | open | visitors | `sleeper` |
    /// |---|---|---|
    /// | yes | any | read by the visitors; the first of them sets `CLAIMED` |
    /// | no | some | read by the visitors that remain; no more come |
    /// | no | none | emptied by whoever left last, then filled by the next waiter |
    state: AtomicU32,
    sleeper: UnsafeCell<Option<Sleeper>>,
}

// SAFETY: `state` gives `sleeper` to one writer or to many readers, and `Sleeper` is `Send + Sync`.
unsafe impl Sync for Slot {}

impl Slot {
    pub(super) fn new() -> Self {
        Self {
            state: AtomicU32::new(0),
            sleeper: UnsafeCell::new(None),
        }
    }

    /// # Safety
    ///
    /// The slot is new, or its `vacate` callback has run; and since then no other call opened it.
    pub(super) unsafe fn open(&self, sleeper: Sleeper) {
        // SAFETY: the caller has the slot to itself.
        self.sleeper
            .with_mut(|cell| unsafe { *cell = Some(sleeper) });
        // Pairs with `visit`, by a waker that saw the slot listed for its previous waiter.
        self.state.store(OPEN, Release);
    }

    /// Sleeps until the slot is claimed, for at most `timeout`. May return early.
    pub(super) fn sleep(&self, timeout: Option<Duration>) {
        // Either this sees the claim, or every visitor sees `ASLEEP`.
        if self.state.fetch_or(ASLEEP, Relaxed) == OPEN {
            park(&self.state, OPEN | ASLEEP, timeout);
        }
    }

    /// Ends the wait, and returns whether a waker had claimed it. Calls `vacate` if that leaves
    /// the slot ready for reuse.
    pub(super) fn close(&self, vacate: impl FnOnce()) -> bool {
        self.depart(OPEN, vacate) & CLAIMED != 0
    }

    /// Claims the waiter and keeps the slot from reuse, unless it is closed. The visit ends with a
    /// call to `vacate` if that leaves the slot ready for reuse.
    pub(super) fn visit<F: Fn()>(&self, vacate: F) -> Option<Visit<'_, F>> {
        let join = |state| (state & OPEN != 0).then_some((state + VISITOR) | CLAIMED);
        // Acquires the sleeper from `open`. Releases to `depart` what the waiter is woken for.
        // Loom cannot see this: the fence that stands for SeqCst in `has_waiters` releases as well.
        let before = self.state.fetch_update(AcqRel, Relaxed, join).ok()?;
        Some(Visit {
            slot: self,
            before,
            vacate,
        })
    }

    /// Gives up a `share` of the slot, `OPEN` or `VISITOR`, and returns the state before.
    fn depart(&self, share: u32, vacate: impl FnOnce()) -> u32 {
        // Pairs with itself: everyone's use of the slot comes before the last one empties it.
        let before = self.state.fetch_sub(share, AcqRel);
        if before & !(CLAIMED | ASLEEP) == share {
            // SAFETY: the slot is closed, so no visitor can come, and all the others have left.
            let sleeper = self.sleeper.with_mut(|cell| unsafe { (*cell).take() });
            vacate();
            // Last, since this runs an executor's code.
            drop(sleeper);
        }
        before
    }
}

/// A waker's hold on a slot.
pub(super) struct Visit<'a, F: Fn()> {
    slot: &'a Slot,
    /// The state that the visitor found.
    before: u32,
    vacate: F,
}

impl<F: Fn()> Visit<'_, F> {
    pub(super) fn made_the_claim(&self) -> bool {
        self.before & CLAIMED == 0
    }

    pub(super) fn wake(&self) {
        // SAFETY: nobody writes the cell while it has a visitor.
        self.slot.sleeper.with(|cell| match unsafe { &*cell } {
            Some(Sleeper::Thread(_)) if self.before & ASLEEP == 0 => {}
            Some(Sleeper::Thread(thread)) => thread.unpark(&self.slot.state),
            Some(Sleeper::Task(waker)) => waker.wake_by_ref(),
            None => unreachable!("a visited slot has a sleeper"),
        });
    }
}

impl<F: Fn()> Drop for Visit<'_, F> {
    fn drop(&mut self) {
        self.slot.depart(VISITOR, &self.vacate);
    }
}
