//! How the dispatcher hears of new deadlines, and who has to wake it.
//!
//! The inbox is a stack threaded through the slots, so it allocates nothing and holds a slot at
//! most once. The dispatcher may sleep while it is not empty, until its alarm.
//!
//! A submitter pushes, lowers `earliest`, and reads `alarm`. The dispatcher sets `alarm` and reads
//! `earliest`. All are `SeqCst`, so one of them sees the other: either the submitter finds that the
//! alarm is too late for it, or the dispatcher finds that it must not sleep.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};

use super::key::NO_SLOT;
use crate::backoff::Backoff;
use crate::sync::{AtomicU32, AtomicU64, CachePadded, MODEL};
use crate::timer::clock::NEVER;

/// The dispatcher is woken for this many slots, so that no deadline finds a long backlog.
const LONGEST_BACKLOG: u64 = if MODEL { 2 } else { 4096 };

/// The alarm of a dispatcher that will look at the inbox again before it sleeps.
const AWAKE: u64 = 0;

const EMPTY: u64 = NO_SLOT as u64;

pub(crate) struct Inbox {
    /// The number of slots, above the index of the newest.
    stack: CachePadded<AtomicU64>,
    /// No later than any deadline announced since the last `take`.
    earliest: AtomicU64,
    /// The dispatcher looks at the inbox in time for this deadline, and any later one.
    alarm: AtomicU64,
}

/// The slots that were in the inbox.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backlog {
    pub(crate) first: u32,
    pub(crate) earliest: u64,
}

impl Inbox {
    pub(crate) fn new() -> Self {
        Self {
            stack: CachePadded::new(AtomicU64::new(EMPTY)),
            earliest: AtomicU64::new(NEVER),
            alarm: AtomicU64::new(NEVER),
        }
    }

    /// Adds the slot at `index`, whose link is `next`. Returns whether the backlog is too long.
    #[inline]
    pub(crate) fn push(&self, index: u32, next: &AtomicU32) -> bool {
        let mut backoff = Backoff::NEW;
        loop {
            let seen = self.stack.load(Relaxed);
            next.store(seen as u32, Relaxed);
            let count = (seen >> 32) + 1;
            let stack = count << 32 | u64::from(index);
            // Partner: `take`. Whichever comes second sees all that the other did before, since
            // each is a read-modify-write.
            // Loom cannot see this: for the acquiring half, see the swap in `take`.
            match self.stack.compare_exchange(seen, stack, AcqRel, Relaxed) {
                Ok(_) => return count >= LONGEST_BACKLOG,
                Err(_) => backoff.after_conflict(|| None),
            }
        }
    }

    /// Tells of a deadline in the inbox. Returns whether the dispatcher has to be woken.
    #[inline]
    pub(crate) fn announce(&self, deadline: u64, too_long: bool) -> bool {
        // SeqCst, so that another thread's earlier deadline comes before the read of the alarm.
        // Loom cannot see this: its stand-in for SeqCst orders only a thread's own writes.
        if deadline < self.earliest.load(SeqCst) {
            self.earliest.fetch_min(deadline, SeqCst);
        }
        let alarm = self.alarm.load(SeqCst);
        deadline < alarm || too_long && alarm != AWAKE
    }

    pub(crate) fn take(&self) -> Backlog {
        // In this order, a deadline that is forgotten here belongs to a slot that is taken.
        // Loom cannot see this: it never reorders two read-modify-writes of one thread.
        let earliest = self.earliest.swap(NEVER, SeqCst);
        // Release puts the swap above before the `announce` of every later pusher.
        // Loom cannot see this: it orders SeqCst accesses to one atomic as they were scheduled.
        let first = self.stack.swap(EMPTY, AcqRel) as u32;
        Backlog { first, earliest }
    }

    /// Whether a deadline before `time` has been announced since the last `take`.
    #[inline]
    pub(crate) fn has_before(&self, time: u64) -> bool {
        self.earliest.load(SeqCst) < time
    }

    /// Spares submitters the wake-up until the next `set_alarm`.
    pub(crate) fn stay_awake(&self) {
        self.alarm.store(AWAKE, Relaxed);
    }

    /// Promises to look again in time for `deadline`. Returns whether that is soon enough.
    #[must_use]
    pub(crate) fn set_alarm(&self, deadline: u64) -> bool {
        // A swap, since qemu's aarch64 lets a later load pass a SeqCst store, as no Arm core does.
        self.alarm.swap(deadline, SeqCst);
        !self.has_before(deadline)
    }
}
