//! Where one job lives. Every decision about the job is one CAS on the slot's [`JobState`], and that
//! CAS is the linearization point of the call.
//!
//! # States
//!
//! | `WAITING` | `RUNNING` | The job | Its value belongs to |
//! |---|---|---|---|
//! | 0 | 0 | is not published yet, or is over | the holder of the [`OwnedSlot`]; a free slot has none |
//! | 1 | 0 | waits for `deadline` | nobody: the CAS that ends the wait hands it out |
//! | 0 | 1 | is periodic, and in mid-run | the worker |
//!
//! # Transitions
//!
//! | Call | From | To | The caller then |
//! |---|---|---|---|
//! | `publish` | over | waiting, `FRESH`, `LISTED` | lists the slot |
//! | `reschedule`, later | waiting | waiting | does nothing: the old heap entry comes first |
//! | `reschedule`, earlier | waiting | waiting, `LISTED` | lists the slot |
//! | `reschedule` | running | running, `MOVED` | does nothing: `resume` takes the deadline |
//! | `claim`, one-shot | waiting | over | owns the slot: frees it and runs the job |
//! | `claim`, `REPEATS` | waiting | running | owns the slot: runs the job in place |
//! | `claim`, not due any more | waiting | waiting, `LISTED` | lists the slot |
//! | `resume` | running | waiting, `LISTED` | lists the slot |
//! | `resume` | over | over | still owns the slot, and frees it |
//! | `stop` | waiting | over | owns the slot, and frees it |
//! | `stop` | running | over | does nothing: the worker finds out in `resume` |
//! | `unlist` | any | the same, less `LISTED` and `FRESH` | files a waiting job in the heap |
//!
//! To *list* a slot is to push it on the inbox, unless `LISTED` was set already, and to announce
//! its deadline. Each call returns the state before it, which tells the caller what is left to do.
//!
//! # Invariants
//!
//! - A slot has at most one [`OwnedSlot`], so a job runs or is cancelled, and never both.
//! - The state holds the job's serial number, and calls that take a [`Key`] compare it. So a stale
//!   handle or heap entry cannot touch the slot's next job.
//! - Only the thread that sets `LISTED` pushes the slot, and only the dispatcher clears it. So a
//!   slot is in the inbox at most once.
//! - A waiting job that can come due is `LISTED`, or the dispatcher or a worker has an entry for it
//!   that is no later than its deadline. So no job is lost.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::key::{Key, NO_SLOT};
use crate::sync::{AtomicU32, AtomicU64, AtomicU128, UnsafeCell};
use crate::timer::clock::NEVER;

/// The job waits for its deadline.
const WAITING: u32 = 1;
/// A periodic job is running, and will wait again unless this is cleared meanwhile.
const RUNNING: u32 = 1 << 1;
/// The job is periodic.
const REPEATS: u32 = 1 << 2;
/// The job was rescheduled during this run, which overrides its next tick.
const MOVED: u32 = 1 << 3;
/// The dispatcher has not seen this job yet.
const FRESH: u32 = 1 << 4;
/// The slot is in the inbox. This outlasts a cancelled job, and then serves the next job.
const LISTED: u32 = 1 << 5;
/// The job only wakes a task.
const WAKES: u32 = 1 << 6;

/// Each has the value of its flag.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub(crate) enum JobKind {
    Once = 0,
    Periodic = REPEATS,
    /// The job of a sleep future. It needs no worker, since the job that waits for it may have the
    /// only one.
    Waker = WAKES,
}

/// A job's deadline, serial number and flags.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JobState {
    pub(crate) deadline: u64,
    /// The job's key, with the flags in place of the index.
    tag: Key,
}

impl JobState {
    pub(crate) fn key(self, index: u32) -> Key {
        self.tag.with_index(index)
    }

    pub(crate) fn is_waiting(self) -> bool {
        self.has(WAITING)
    }

    pub(crate) fn repeats(self) -> bool {
        self.has(REPEATS)
    }

    pub(crate) fn wakes(self) -> bool {
        self.has(WAKES)
    }

    pub(crate) fn is_listed(self) -> bool {
        self.has(LISTED)
    }

    pub(crate) fn is_fresh(self) -> bool {
        self.has(FRESH)
    }

    /// Whether this is the job named `key`, and it may still run.
    #[inline]
    pub(crate) fn is_live(self, key: Key) -> bool {
        self.key(key.index()) == key && self.has(WAITING | RUNNING)
    }

    #[inline]
    fn has(self, flags: u32) -> bool {
        self.tag.index() & flags != 0
    }

    #[inline]
    fn with(self, flags: u32) -> Self {
        let tag = self.tag.with_index(self.tag.index() | flags);
        Self { tag, ..self }
    }

    #[inline]
    fn without(self, flags: u32) -> Self {
        let tag = self.tag.with_index(self.tag.index() & !flags);
        Self { tag, ..self }
    }

    #[inline]
    fn due(self, deadline: u64) -> Self {
        Self { deadline, ..self }
    }

    #[inline]
    fn pack(self) -> u128 {
        u128::from(self.tag.0) << 64 | u128::from(self.deadline)
    }

    #[inline]
    fn unpack(bits: u128) -> Self {
        let (deadline, tag) = (bits as u64, Key((bits >> 64) as u64));
        Self { deadline, tag }
    }
}

/// What a `claim` or a `stop` has done.
#[must_use]
pub(crate) struct Transition<'a, T> {
    pub(crate) before: JobState,
    /// The slot, if this ended the job's wait.
    pub(crate) owned: Option<OwnedSlot<'a, T>>,
}

/// Aligned to a cache line, so that reaching a job takes one miss.
#[repr(align(64))]
pub(crate) struct JobSlot<T> {
    /// Changes that can bring a job forward, or make it outlast a shutdown, are `SeqCst`. Their
    /// partners are the second look in `JobStore::list` and the sweep in `JobStore::evict_all`.
    state: AtomicU128,
    /// While the slot is in use, this holds the hint for `Slab::prefetch_older` instead.
    pub(super) next_free: AtomicU32,
    pub(crate) next_listed: AtomicU32,
    /// The time of this job's current entry in the heap. Only the dispatcher touches it.
    pub(crate) filed_at: AtomicU64,
    /// A vacant slot holds the index of one further down the free list, as a hint.
    value: UnsafeCell<Result<T, u32>>,
}

// SAFETY: the value is only reached through an `OwnedSlot`, of which a slot has one at a time.
unsafe impl<T: Send> Sync for JobSlot<T> {}

impl<T> JobSlot<T> {
    pub(super) fn vacant() -> Self {
        Self {
            state: AtomicU128::new(0),
            next_free: AtomicU32::new(NO_SLOT),
            next_listed: AtomicU32::new(NO_SLOT),
            filed_at: AtomicU64::new(NEVER),
            value: UnsafeCell::new(Err(NO_SLOT)),
        }
    }

    /// The state, for a caller that acts on it only through one of the methods below.
    #[inline]
    pub(crate) fn peek(&self) -> JobState {
        JobState::unpack(self.state.load(Relaxed))
    }

    /// The state, ordered with the `SeqCst` changes.
    #[inline]
    pub(crate) fn latest(&self) -> JobState {
        JobState::unpack(self.state.load(SeqCst))
    }

    /// Notes that the slot has left the inbox, and returns what it holds.
    #[inline]
    pub(crate) fn unlist(&self) -> JobState {
        // Orders the dispatcher's read of `next_listed` before the next lister's write.
        // Loom cannot see this: it never lets a load read a store that is made later.
        let before = self.update(Release, Relaxed, |state| {
            Some(state.without(LISTED | FRESH))
        });
        before.expect("any state can be unlisted")
    }

    /// Gives the job a new deadline, unless it is over.
    #[inline]
    pub(crate) fn reschedule(&self, key: Key, deadline: u64) -> Option<JobState> {
        self.update(SeqCst, Relaxed, |state| {
            if !state.is_live(key) {
                None
            } else if state.has(RUNNING) {
                Some(state.due(deadline).with(MOVED))
            } else if deadline >= state.deadline {
                Some(state.due(deadline))
            } else {
                Some(state.due(deadline).with(LISTED))
            }
        })
    }

    /// Takes a job that waits and is `allowed`, to run it. If it has been pushed back beyond `time`
    /// the caller gets no slot, and has to list it.
    #[inline]
    pub(crate) fn claim(
        &self,
        key: Key,
        time: u64,
        allowed: impl Fn(JobState) -> bool,
    ) -> Option<Transition<'_, T>> {
        // Partners: `OwnedSlot::publish`, and a `stop` that comes too late, which then sees which
        // worker has the job.
        let before = self.update(AcqRel, Relaxed, |state| {
            if !(state.is_live(key) && state.is_waiting() && allowed(state)) {
                None
            } else if state.deadline > time {
                Some(state.with(LISTED))
            } else if state.repeats() {
                Some(state.without(WAITING).with(RUNNING))
            } else {
                Some(state.without(WAITING))
            }
        })?;
        let owned = (before.deadline <= time).then_some(OwnedSlot { slot: self, key });
        Some(Transition { before, owned })
    }

    /// Ends the job, if its state is `wanted`. The slot of one in mid-run stays its worker's.
    #[inline]
    pub(crate) fn stop(
        &self,
        key: Key,
        wanted: impl Fn(JobState) -> bool,
    ) -> Option<Transition<'_, T>> {
        // Partners: `OwnedSlot::publish` for the value, and `claim` for who runs the job.
        let before = self.update(Acquire, Acquire, |state| {
            (state.is_live(key) && wanted(state)).then(|| state.without(WAITING | RUNNING))
        })?;
        let owned = before.is_waiting().then_some(OwnedSlot { slot: self, key });
        Some(Transition { before, owned })
    }

    /// `fetch_update` on the state. Returns the one before, unless `change` declines.
    #[inline]
    #[cfg_attr(loom, track_caller)]
    fn update(
        &self,
        set: Ordering,
        fetch: Ordering,
        change: impl Fn(JobState) -> Option<JobState>,
    ) -> Option<JobState> {
        let change = |bits| change(JobState::unpack(bits)).map(JobState::pack);
        (self.state.fetch_update(set, fetch, change).ok()).map(JobState::unpack)
    }
}

/// The sole right to a slot's value.
#[must_use]
pub(crate) struct OwnedSlot<'a, T> {
    slot: &'a JobSlot<T>,
    key: Key,
}

impl<'a, T> OwnedSlot<'a, T> {
    /// # Safety
    /// The slot is new or has come off the free list, and the caller is the one who got it.
    #[inline]
    pub(super) unsafe fn of_vacant(slot: &'a JobSlot<T>, key: Key) -> Self {
        Self { slot, key }
    }

    pub(crate) fn key(&self) -> Key {
        self.key
    }

    pub(super) fn slot(&self) -> &'a JobSlot<T> {
        self.slot
    }

    #[inline]
    pub(crate) fn value<R>(&mut self, access: impl FnOnce(&mut Result<T, u32>) -> R) -> R {
        // SAFETY: this is the slot's only owner, and the CAS that granted it came after the last
        // holder's accesses.
        (self.slot.value).with_mut(|value| access(unsafe { &mut *value }))
    }

    /// Puts a new job's value in the slot. Apart from `publish`, so that it is built in place.
    #[inline]
    pub(crate) fn fill(&mut self, value: T) {
        // The slot was empty, and saying so spares the code for a drop.
        self.value(|vacant| std::mem::forget(std::mem::replace(vacant, Ok(value))));
    }

    /// Empties the slot, and leaves `hint` in it.
    #[inline]
    pub(super) fn take(&mut self, hint: u32) -> Option<T> {
        self.value(|value| std::mem::replace(value, Err(hint)).ok())
    }

    #[inline]
    pub(super) fn hint(&mut self) -> u32 {
        self.value(|vacant| *vacant.as_ref().err().unwrap_or(&NO_SLOT))
    }

    /// Starts a new job's wait.
    #[inline]
    pub(crate) fn publish(self, deadline: u64, kind: JobKind) -> JobState {
        let tag = self.key.with_index(WAITING | FRESH | LISTED | kind as u32);
        let state = JobState { deadline, tag };
        // Also acquires from `unlist`, which is the only other change that a vacant slot can see.
        JobState::unpack(self.slot.state.swap(state.pack(), SeqCst))
    }

    /// Makes a running job wait for `next_tick`, or for where it was moved meanwhile. If it was
    /// stopped meanwhile, the slot comes back.
    pub(crate) fn resume(self, next_tick: u64) -> Result<JobState, Self> {
        let before = self.slot.update(SeqCst, Relaxed, |state| {
            let next = match state.has(MOVED) {
                true => state,
                false => state.due(next_tick),
            };
            (state.has(RUNNING)).then(|| next.without(RUNNING | MOVED).with(WAITING | LISTED))
        });
        before.ok_or(self)
    }
}
