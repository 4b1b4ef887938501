//! A heap of entries, kept in step with the jobs that they name.
//!
//! Nobody but the dispatcher touches the heap, so an entry may be out of date: its job has been
//! cancelled, or pushed back, or brought forward and given another entry. That is put right when
//! the entry comes to the top, or by a sweep. A slot's `filed_at` tells its current entry from the
//! rest.

use std::sync::atomic::Ordering::Relaxed;

use super::dispatcher::{BUDGET, Next};
use super::heap::{Heap, HeapEntry};
use crate::sync::MODEL;
use crate::timer::clock::NEVER;
use crate::timer::store::job_store::JobStore;
use crate::timer::store::key::Key;
use crate::timer::store::slot::JobSlot;

/// The heap is swept when it has this many more than two entries a job.
pub(super) const SLACK: usize = if MODEL { 0 } else { 1024 };

/// A postponed job's entry is moved this many nanoseconds before its time at the earliest.
/// Sooner would cost a heap operation for each postponement, and later a wake-up for each job.
const LOOKAHEAD: u64 = 1_000_000;

pub(crate) struct Deadlines {
    pub(super) heap: Heap,
    /// A sweep has yet to look at the entries before this position.
    unswept: usize,
    /// How many more entries the sweep should find dead, if no job has duplicates.
    quota: usize,
    /// The last sweep removed too few entries, so this one also looks for duplicates: see `sweep`.
    thorough: bool,
    /// How many entries have been due in a row.
    due_in_a_row: usize,
}

impl Deadlines {
    pub(super) fn with_capacity(entries: usize) -> Self {
        Self {
            heap: Heap::with_capacity(entries),
            unswept: 0,
            quota: 0,
            thorough: false,
            due_in_a_row: 0,
        }
    }

    /// Makes sure that the job has an entry at `when` or before.
    #[inline]
    pub(super) fn file<T>(&mut self, slot: &JobSlot<T>, key: Key, when: u64) {
        if when < slot.filed_at.load(Relaxed) {
            slot.filed_at.store(when, Relaxed);
            self.heap.push(HeapEntry { when, key });
        }
    }

    /// Looks at the top at the time `now`, and removes it if it is due and `is_first`. Each removal
    /// is paid from `budget`.
    #[inline]
    pub(super) fn next<T>(
        &mut self,
        store: &JobStore<T>,
        now: u64,
        budget: &mut usize,
        is_first: impl Fn(HeapEntry) -> bool,
    ) -> Next {
        while let Some(top) = self.heap.first() {
            let slot = store.slab.slot(top.key.index());
            let deadline = current_deadline(slot, top);
            let stands = deadline.is_some_and(|deadline| deadline <= top.when);
            let distance = top.when.saturating_sub(now);
            if stands && distance > 0 || deadline.is_some() && distance > LOOKAHEAD {
                self.due_in_a_row = 0;
                return Next::At(top.when);
            } else if *budget == 0 || stands && !is_first(top) {
                return Next::Unsettled;
            }
            *budget -= 1;
            if stands {
                self.remove_top(store);
                slot.filed_at.store(NEVER, Relaxed);
                self.note_due(now);
                return Next::Due(top);
            }
            self.correct_top(store, top.key, deadline);
        }
        self.due_in_a_row = 0;
        Next::At(NEVER)
    }

    /// Presorting holds up the next job. So it waits for a backlog that has taken about as long.
    #[inline]
    fn note_due(&mut self, now: u64) {
        self.due_in_a_row += 1;
        if self.due_in_a_row >= BUDGET.max(self.heap.tree().len() / 16) {
            self.due_in_a_row = 0;
            self.heap.presort(now);
        }
    }

    /// The first deadline of all the jobs that have been filed.
    pub(crate) fn earliest<T>(&mut self, store: &JobStore<T>) -> u64 {
        while let Some(top) = self.heap.first() {
            match current_deadline(store.slab.slot(top.key.index()), top) {
                Some(deadline) if deadline <= top.when => return deadline,
                deadline => self.correct_top(store, top.key, deadline),
            }
        }
        NEVER
    }

    /// Moves the top entry back to its job's `deadline`, or removes it if it is dead.
    #[inline]
    fn correct_top<T>(&mut self, store: &JobStore<T>, key: Key, deadline: Option<u64>) {
        self.remove_top(store);
        if let Some(deadline) = deadline {
            let slot = store.slab.slot(key.index());
            slot.filed_at.store(NEVER, Relaxed);
            self.file(slot, key, deadline);
        }
    }

    #[inline]
    fn remove_top<T>(&mut self, store: &JobStore<T>) {
        self.heap
            .remove_first(|soon| store.slab.prefetch(soon.key.index()));
    }

    /// Starts a sweep if most entries must be dead, given how many `jobs` are pending.
    pub(super) fn consider_sweeping(&mut self, jobs: u32) {
        let entries = self.heap.tree().len();
        if jobs == 0 {
            self.heap.clear();
        } else if self.unswept == 0 && entries > 2 * jobs as usize + SLACK {
            self.thorough = self.quota > 0;
            (self.unswept, self.quota) = (entries, entries / 4);
        }
    }

    /// Removes some dead entries, from the leaves up, and returns whether the sweep has further to
    /// go. It outpaces filing, so the heap stays bounded.
    ///
    /// A job that is brought forward and then returns to its old deadline revives the entry that it
    /// left there, and so has duplicates that all look current. Moving one of them by a nanosecond
    /// makes the others dead.
    pub(super) fn sweep<T>(&mut self, store: &JobStore<T>) -> bool {
        let end = self.unswept.min(self.heap.tree().len());
        self.unswept = end.saturating_sub(4 * BUDGET);
        for position in (self.unswept..end).rev() {
            let entry = self.heap.tree()[position];
            let slot = store.slab.slot(entry.key.index());
            if current_deadline(slot, entry).is_none() {
                self.heap.remove(position);
                self.quota = self.quota.saturating_sub(1);
            } else if self.thorough && entry.when > 0 {
                self.heap.remove(position);
                self.file(slot, entry.key, entry.when - 1);
            }
        }
        self.unswept > 0
    }
}

/// The deadline of the job in `slot`, if `entry` is its current one. A running job has none until
/// it resumes, so that is `NEVER`.
#[inline]
fn current_deadline<T>(slot: &JobSlot<T>, entry: HeapEntry) -> Option<u64> {
    let state = slot.peek();
    let current = state.is_live(entry.key) && slot.filed_at.load(Relaxed) == entry.when;
    current.then(|| match state.is_waiting() {
        true => state.deadline,
        false => NEVER,
    })
}
