//! Which waiter goes next, once one has been overtaken.
//!
//! Strict hand-over would cost a context switch a message, so a call that arrives may overtake
//! those that wait. A waiter that is woken and gets nothing has *lost its turn*, and takes a
//! [`Rank`], which it keeps until its wait ends. The earliest rank to be claimed is the *senior*:
//! it is woken first, and other calls that may wait, woken or not, leave the next message, or room,
//! to it. Every ranked waiter becomes the earliest in the end, so none starves.
//!
//! The senior may be a future that is never polled again. So it has a period of grace, from when
//! another call first holds back for it, after which that call removes it.
//!
//! All of this decides only who goes first, and whoever holds back looks again by itself. Hence
//! no access needs an ordering.

use std::sync::atomic::Ordering::Relaxed;

use super::clock;
use crate::sync::{AtomicU32, in_model};

const NOBODY: u32 = 0;
/// In microseconds.
const FIRST_GRACE: u32 = 1000;
/// A senior that loses again, as when its CPU is busy, doubles its grace up to so many times.
const MOST_DOUBLINGS: u8 = 5;

#[derive(Default)]
pub(super) struct Seniority {
    /// The senior's number, or `NOBODY`.
    senior: AtomicU32,
    /// The last number that was given out, wrapping.
    issued: AtomicU32,
    /// Where the senior was last listed.
    slot: AtomicU32,
    grace: AtomicU32,
    /// When a call first held back for this senior, or 0 if none has.
    held_since: AtomicU32,
}

/// A waiter's standing. By default it has never lost a turn.
#[derive(Clone, Copy, Default)]
pub(super) struct Rank {
    number: u32,
    times_senior: u8,
}

impl Rank {
    #[inline]
    pub(super) fn exists(self) -> bool {
        self.number != NOBODY
    }
}

impl Seniority {
    #[inline]
    pub(super) fn is_claimed(&self) -> bool {
        self.senior.load(Relaxed) != NOBODY
    }

    /// Records a lost turn, and makes `rank` the senior unless an earlier one is.
    pub(super) fn claim(&self, rank: &mut Rank) {
        while !rank.exists() {
            rank.number = self.issued.fetch_add(1, Relaxed).wrapping_add(1);
        }
        let displace = |senior: u32| {
            let is_earlier = senior.wrapping_sub(rank.number).cast_signed() >= 0;
            (senior == NOBODY || is_earlier).then_some(rank.number)
        };
        if self.senior.fetch_update(Relaxed, Relaxed, displace).is_ok() {
            self.held_since.store(0, Relaxed);
            self.grace.store(FIRST_GRACE << rank.times_senior, Relaxed);
            rank.times_senior = MOST_DOUBLINGS.min(rank.times_senior + 1);
        }
    }

    /// Gives up `rank`. Returns whether other calls had been holding back for it.
    pub(super) fn resign(&self, rank: Rank) -> bool {
        self.remove(rank.number) && self.held_since.load(Relaxed) != 0
    }

    /// Removes whoever is senior.
    #[inline]
    pub(super) fn clear(&self) {
        self.senior.store(NOBODY, Relaxed);
    }

    fn remove(&self, number: u32) -> bool {
        let senior = &self.senior;
        (senior.compare_exchange(number, NOBODY, Relaxed, Relaxed)).is_ok()
    }

    /// Whether a call of this `rank` must hold back. The grace starts only once there is something
    /// for the senior to take, which `is_ready` tells.
    #[inline]
    pub(super) fn holds_back(&self, rank: Rank, is_ready: impl FnOnce() -> bool) -> bool {
        let senior = self.senior.load(Relaxed);
        if senior == NOBODY || senior == rank.number {
            return false;
        }
        !(is_ready() && self.grace_is_over() && self.remove(senior))
    }

    fn grace_is_over(&self) -> bool {
        // Odd, so never 0.
        let now = if in_model() { 1 } else { clock::micros() | 1 };
        match self.held_since.load(Relaxed) {
            0 => {
                self.held_since.store(now, Relaxed);
                false
            }
            // A model's course must not depend on the clock.
            _ if in_model() => true,
            // Either way round, since another thread may have read the clock just after this one.
            since => {
                now.wrapping_sub(since).cast_signed().unsigned_abs() >= self.grace.load(Relaxed)
            }
        }
    }

    pub(super) fn note_slot(&self, rank: Rank, slot: u32) {
        if rank.exists() && self.senior.load(Relaxed) == rank.number {
            self.slot.store(slot, Relaxed);
        }
    }

    /// Where the senior is probably listed.
    pub(super) fn slot(&self) -> Option<usize> {
        self.is_claimed().then(|| self.slot.load(Relaxed) as usize)
    }
}
