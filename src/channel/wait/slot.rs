//! One waiter's place: whom to wake, and whether someone has undertaken to.
//!
//! The waiter *opens* a vacant slot and later *closes* it. While it is open, any number of wakers
//! may *visit*. Nobody waits for anybody: whoever is last to go empties the slot.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::task::Waker;
use std::time::Duration;

use crate::sync::{AtomicU32, UnsafeCell};
use crate::sys::park::{Parked, park};

pub(super) enum Sleeper {
    /// A thread that sleeps on the slot itself.
    Parked(Parked),
    /// A task, or a thread that selects.
    Waker(Waker),
}

/// A thread that is woken is sure to run. A task's future may never be polled again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Thread,
    Task,
}

const OPEN: u32 = 1;
const CLAIMED: u32 = 2;
/// The waiter is a thread that has gone to sleep, or is about to.
const ASLEEP: u32 = 4;
const TASK: u32 = 8;
const VISITOR: u32 = 16;

pub(super) struct Slot {
    /// `OPEN`, `CLAIMED`, `ASLEEP`, `TASK` and a count of `VISITOR`s.
    ///
    /// | open | visitors | `sleeper` |
    /// |---|---|---|
    /// | yes | any | read by the visitors; the first of them sets `CLAIMED` |
    /// | no | some | read by the visitors that remain; no more come |
    /// | no | none | emptied by whoever left last, then filled by the next waiter |
    state: AtomicU32,
    sleeper: UnsafeCell<MaybeUninit<Sleeper>>,
    /// While the slot is vacant: the index of the one below it on its tier's stack.
    pub(super) below: AtomicU32,
}

// SAFETY: `state` gives `sleeper` to one writer or to many readers, and `Sleeper` is `Send + Sync`.
unsafe impl Sync for Slot {}

impl Slot {
    #[inline]
    pub(super) fn new(below: u32) -> Self {
        Self {
            state: AtomicU32::new(0),
            sleeper: UnsafeCell::new(MaybeUninit::uninit()),
            below: AtomicU32::new(below),
        }
    }

    /// # Safety
    ///
    /// The slot is new, or its `vacate` callback has run; and since then no other call opened it.
    #[inline]
    pub(super) unsafe fn open(&self, sleeper: Sleeper, kind: Kind) {
        // SAFETY: the caller has the slot to itself.
        self.sleeper
            .with_mut(|cell| unsafe { *cell = MaybeUninit::new(sleeper) });
        let task = if kind == Kind::Task { TASK } else { 0 };
        // Pairs with `visit`, by a waker that saw the slot listed for its previous waiter.
        self.state.store(OPEN | task, Release);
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
    #[inline]
    pub(super) fn close(&self, vacate: impl FnOnce()) -> bool {
        self.depart(OPEN, vacate) & CLAIMED != 0
    }

    /// Claims the waiter and keeps the slot from reuse, unless it is closed. The visit ends with a
    /// call to `vacate` if that leaves the slot ready for reuse.
    #[inline]
    pub(super) fn visit<F: Fn()>(&self, vacate: F) -> Option<Visit<'_, F>> {
        let join = |state| (state & OPEN != 0).then_some((state + VISITOR) | CLAIMED);
        // Acquires the sleeper from `open`. Releases to `depart` what the waiter is woken for.
        // Loom cannot see this: the fence that stands for SeqCst in `is_in_use` releases as well.
        let before = self.state.fetch_update(AcqRel, Relaxed, join).ok()?;
        Some(Visit {
            slot: self,
            before,
            vacate,
        })
    }

    /// Gives up a `share` of the slot, `OPEN` or `VISITOR`, and returns the state before.
    #[inline]
    fn depart(&self, share: u32, vacate: impl FnOnce()) -> u32 {
        // Pairs with itself: everyone's use of the slot comes before the last one empties it.
        let before = self.state.fetch_sub(share, AcqRel);
        if before & !(CLAIMED | ASLEEP | TASK) == share {
            // SAFETY: the slot is closed, so no visitor can come, and all the others have left.
            let sleeper = self
                .sleeper
                .with_mut(|cell| unsafe { (*cell).assume_init_read() });
            vacate();
            // Last, since this runs an executor's code.
            drop(sleeper);
        }
        before
    }
}

impl Drop for Slot {
    #[inline]
    fn drop(&mut self) {
        // A future that was forgotten never closes its slot.
        if self.state.load(Relaxed) & OPEN != 0 {
            self.close(|| ());
        }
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
    /// Whether this visit was the first, and found a waiter of that `kind`.
    pub(super) fn claimed(&self, kind: Kind) -> bool {
        self.before & CLAIMED == 0 && (self.before & TASK != 0) == (kind == Kind::Task)
    }

    #[inline]
    pub(super) fn wake(&self) {
        // SAFETY: the cell was filled when the slot opened, and stays so while it has a visitor.
        self.slot
            .sleeper
            .with(|cell| match unsafe { (*cell).assume_init_ref() } {
                Sleeper::Parked(_) if self.before & ASLEEP == 0 => {}
                Sleeper::Parked(thread) => thread.unpark(&self.slot.state),
                Sleeper::Waker(waker) => waker.wake_by_ref(),
            });
    }
}

impl<F: Fn()> Drop for Visit<'_, F> {
    #[inline]
    fn drop(&mut self) {
        self.slot.depart(VISITOR, &self.vacate);
    }
}
