//! The slab, the inbox, the clock and the shutdown cutoff, behind the operations on a job.

use std::io;
use std::sync::Weak;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::inbox::Inbox;
use super::key::{Key, MAX_CAPACITY};
use super::slab::Slab;
use super::slot::{JobKind, JobSlot, JobState, OwnedSlot, Transition};
use crate::rt::invalid;
use crate::sync::AtomicU64;
use crate::sys::doorbell::Doorbell;
use crate::sys::fork::Origin;
use crate::timer::clock::{Clock, NEVER};
use crate::timer::dispatch::driver::Driver;
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::error::Refusal;

/// The cutoff before any shutdown.
const OPEN: u64 = NEVER;

/// How many jobs a store may hold, and has memory for at the start, as a builder was told.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub(crate) capacity: usize,
    pub(crate) preallocated: usize,
}

impl Default for Size {
    fn default() -> Self {
        Self {
            capacity: 16_000_000,
            preallocated: 0,
        }
    }
}

impl Size {
    /// The two numbers for a store of `T`, within their limits.
    pub(crate) fn checked<T>(self) -> io::Result<(u32, u32)> {
        let jobs = self.preallocated.min(self.capacity);
        if self.capacity == 0 {
            return Err(invalid("the capacity must be at least 1"));
        } else if jobs > MAX_CAPACITY {
            let rule = format!("at most {MAX_CAPACITY} jobs can be preallocated, not {jobs}");
            return Err(invalid(rule));
        }
        // The memory is taken piece by piece, where a refusal would come late and be an abort. So
        // the allocator is asked for all of it first: a slot and three entries for each job.
        let mut trial = Vec::<u8>::new();
        let each = size_of::<JobSlot<T>>() + 3 * size_of::<HeapEntry>();
        if trial.try_reserve_exact(jobs.saturating_mul(each)).is_err() {
            let cause = format!("there is no memory to preallocate {jobs} jobs");
            return Err(io::Error::new(io::ErrorKind::OutOfMemory, cause));
        }
        std::hint::black_box(trial);
        Ok((self.capacity.min(MAX_CAPACITY) as u32, jobs as u32))
    }
}

pub(crate) struct JobStore<T> {
    pub(crate) slab: Slab<T>,
    pub(crate) inbox: Inbox,
    pub(crate) clock: Clock,
    pub(crate) doorbell: Doorbell,
    /// Weak, so that a handle that outlives its scheduler holds no descriptor open.
    dispatcher: Weak<dyn Driver>,
    /// After a shutdown, the last deadline that still runs.
    cutoff: AtomicU64,
    origin: Origin,
}

impl<T> JobStore<T> {
    pub(crate) fn new(
        capacity: u32,
        preallocated: u32,
        clock: Clock,
        dispatcher: Weak<dyn Driver>,
    ) -> Self {
        let doorbell = Doorbell::default();
        doorbell.arm();
        Self {
            slab: Slab::new(capacity, preallocated),
            inbox: Inbox::new(),
            clock,
            doorbell,
            dispatcher,
            cutoff: AtomicU64::new(OPEN),
            origin: Origin::this_process(),
        }
    }

    /// Makes sure that the dispatcher looks at the store after this.
    pub(crate) fn wake_dispatcher(&self) {
        self.doorbell.ring(|| {
            if let Some(dispatcher) = self.dispatcher.upgrade().filter(|_| !self.has_forked()) {
                dispatcher.wake();
            }
        });
    }

    /// Whether this is a forked child's copy, which has no threads and shares its descriptors with
    /// the parent.
    #[inline]
    pub(crate) fn has_forked(&self) -> bool {
        self.origin.has_forked()
    }

    /// Takes a slot for a new job.
    #[inline]
    pub(crate) fn admit(&self) -> Result<OwnedSlot<'_, T>, Refusal> {
        match self.has_forked() {
            true => Err(Refusal::Forked(())),
            false => self.slab.acquire(),
        }
    }

    /// Starts the wait of a new job, in a slot from `admit` that has been filled.
    #[inline]
    pub(crate) fn submit(&self, owned: OwnedSlot<'_, T>, deadline: u64, kind: JobKind) {
        self.list_and_wake(owned.key(), owned.publish(deadline, kind));
    }

    #[inline]
    pub(crate) fn reschedule(&self, key: Key, deadline: u64) -> bool {
        let before = self.slab.slot(key.index()).reschedule(key, deadline);
        if let Some(before) = before.filter(|it| it.is_waiting() && deadline < it.deadline) {
            self.list_and_wake(key, before);
        }
        before.is_some()
    }

    #[inline]
    pub(crate) fn cancel(&self, key: Key) -> Option<Transition<'_, T>> {
        self.slab.slot(key.index()).stop(key, |_| true)
    }

    /// Cancels a job, and returns its value if it was waiting.
    #[inline]
    pub(crate) fn take(&self, key: Key) -> Option<T> {
        Some(self.vacate(self.cancel(key)?.owned?))
    }

    pub(crate) fn is_pending(&self, key: Key) -> bool {
        self.slab.slot(key.index()).latest().is_live(key)
    }

    /// The earliest deadline after `time`, or `NEVER`. It looks at every slot.
    pub(crate) fn first_deadline_after(&self, time: u64) -> u64 {
        let states = self.slab.slots().map(|(_, slot)| slot.peek());
        let ahead = states.filter(|state| state.is_waiting() && state.deadline > time);
        ahead.map(|state| state.deadline).fold(NEVER, u64::min)
    }

    /// Takes the job of an entry that has come due, unless it has been cancelled, postponed or
    /// cut off by a shutdown since.
    #[inline]
    pub(crate) fn claim(
        &self,
        HeapEntry { when, key }: HeapEntry,
    ) -> Option<(OwnedSlot<'_, T>, JobState)> {
        let cutoff = self.cutoff.load(Relaxed);
        let allowed = |state| !is_cut_off(state, cutoff);
        let Transition { before, owned } = self.slab.slot(key.index()).claim(key, when, allowed)?;
        if owned.is_none() {
            self.list_and_wake(key, before);
        }
        Some((owned?, before))
    }

    /// Makes a periodic job wait for its next tick, and returns whether the dispatcher has to look.
    /// If it was cancelled during its run, the slot comes back.
    pub(crate) fn resume<'a>(
        &self,
        owned: OwnedSlot<'a, T>,
        next: u64,
    ) -> Result<bool, OwnedSlot<'a, T>> {
        Ok(self.list(owned.key(), owned.resume(next)?))
    }

    /// Takes the value out of a job that is over, and frees its slot.
    #[inline]
    pub(crate) fn vacate(&self, owned: OwnedSlot<'_, T>) -> T {
        let value = self.slab.release(owned);
        // Partner: `close`, which wakes the dispatcher itself if this misses the cutoff.
        if self.cutoff.load(SeqCst) != OPEN && self.slab.is_finished() {
            self.wake_dispatcher();
        }
        value.expect("a job has its value")
    }

    /// Refuses new jobs, and then cuts off periodic jobs and those due after `cutoff()`. The caller
    /// goes on to `evict_all`.
    pub(crate) fn close(&self, cutoff: impl FnOnce() -> u64) {
        self.slab.close();
        // Loom cannot see this: the fence that stands for SeqCst in `Slab::close` covers both.
        self.cutoff.fetch_min(cutoff().min(OPEN - 1), SeqCst);
        self.wake_dispatcher();
    }

    /// Removes the waiting jobs that are cut off.
    pub(crate) fn evict_all(&self) -> impl Iterator<Item = (OwnedSlot<'_, T>, JobState)> {
        (self.slab.slots()).filter_map(|(index, slot)| self.evict(slot.latest().key(index)))
    }

    /// Removes a job if it is waiting and cut off. Whoever submits, moves or resumes a job calls
    /// this next: a `SeqCst` write of the state and read of the cutoff, against the reverse in
    /// `close` and `evict_all`, so that one of the two finds the job.
    #[inline]
    pub(crate) fn evict(&self, key: Key) -> Option<(OwnedSlot<'_, T>, JobState)> {
        let cutoff = self.cutoff.load(SeqCst);
        if cutoff == OPEN {
            return None;
        }
        let wanted = |state: JobState| state.is_waiting() && is_cut_off(state, cutoff);
        let Transition { before, owned } = self.slab.slot(key.index()).stop(key, wanted)?;
        Some((owned?, before))
    }

    #[inline(always)]
    fn list_and_wake(&self, key: Key, before: JobState) {
        if self.list(key, before) {
            self.wake_dispatcher();
        }
    }

    /// Lists a slot that the caller has changed from `before`. Returns whether the dispatcher has
    /// to be woken.
    #[inline(always)]
    fn list(&self, key: Key, before: JobState) -> bool {
        let (index, slot) = (key.index(), self.slab.slot(key.index()));
        let too_long = !before.is_listed() && self.inbox.push(index, &slot.next_listed);
        // A second look: a thread that changed the deadline before this push announced it too soon,
        // and the dispatcher may have found nothing.
        self.inbox.announce(slot.latest().deadline, too_long)
    }
}

#[inline]
fn is_cut_off(state: JobState, cutoff: u64) -> bool {
    cutoff != OPEN && (state.repeats() || state.deadline > cutoff)
}
