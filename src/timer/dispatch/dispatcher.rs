//! The owner of the heap. It files what the inbox brings and finds what is due.
//!
//! Nobody but the dispatcher touches the heap, so an entry may be out of date: its job has been
//! cancelled, or pushed back, or brought forward and given another entry. That is put right when
//! the entry comes to the top, or by a sweep. A slot's `filed_at` tells its current entry from the
//! rest.
//!
//! Each chore has a budget, so that none keeps a due job waiting.

use std::sync::atomic::Ordering::Relaxed;

use super::heap::{Heap, HeapEntry};
use crate::sync::MODEL;
use crate::timer::clock::NEVER;
use crate::timer::store::inbox::Backlog;
use crate::timer::store::job_store::JobStore;
use crate::timer::store::key::{Key, NO_SLOT};
use crate::timer::store::slot::JobSlot;

/// How many slots or entries a chore handles in one go.
pub(crate) const BUDGET: usize = 256;

/// The heap is swept when it has this many more than two entries a job.
pub(super) const SLACK: usize = if MODEL { 0 } else { 1024 };

/// A postponed job's entry is moved this many nanoseconds before its time at the earliest.
/// Sooner would cost a heap operation for each postponement, and later a wake-up for each job.
const LOOKAHEAD: u64 = 1_000_000;

/// What the top of the heap says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// This entry has been removed, and its job may be claimed.
    Due(HeapEntry),
    /// Nothing in the heap is due before this time.
    At(u64),
    /// Call `collect`, and ask again.
    Unsettled,
}

pub(crate) struct Dispatcher {
    heap: Heap,
    /// What has been taken from the inbox and not filed yet.
    backlog: Backlog,
    /// The key of the next job to be submitted, as it was when the backlog was taken.
    horizon: Key,
    /// The first entry of a job from beyond the horizon. It may have come in a reused slot, ahead
    /// of older jobs that are still in the inbox, so it waits for the next `collect`.
    out_of_turn: Option<HeapEntry>,
    /// A sweep has yet to look at the entries before this position.
    unswept: usize,
    /// How many more entries the sweep should find dead, if no job has duplicates.
    quota: usize,
    /// The last sweep removed too few entries, so this one also looks for duplicates: see `sweep`.
    thorough: bool,
    /// How many entries have been due in a row.
    due_in_a_row: usize,
}

impl Dispatcher {
    pub(crate) fn new(preallocated: u32) -> Self {
        let (first, earliest) = (NO_SLOT, NEVER);
        Self {
            heap: Heap::with_capacity(preallocated as usize),
            backlog: Backlog { first, earliest },
            horizon: Key::NONE,
            out_of_turn: None,
            unswept: 0,
            quota: 0,
            thorough: false,
            due_in_a_row: 0,
        }
    }

    /// Files some of the inbox, and sweeps some of the heap. Returns whether chores remain.
    pub(crate) fn collect<T>(&mut self, store: &JobStore<T>) -> bool {
        if !self.has_backlog() {
            let (jobs, horizon) = store.slab.pending();
            (self.horizon, self.out_of_turn) = (horizon, None);
            self.backlog = store.inbox.take();
            self.consider_sweeping(jobs);
        }
        for _ in 0..BUDGET {
            if !self.has_backlog() {
                break;
            }
            self.file_first_of_backlog(store);
        }
        self.sweep(store) || self.has_backlog()
    }

    pub(crate) fn has_backlog(&self) -> bool {
        self.backlog.first != NO_SLOT
    }

    /// Makes sure that the job has an entry at `when` or before.
    #[inline]
    pub(super) fn file<T>(&mut self, slot: &JobSlot<T>, key: Key, when: u64) {
        if when < slot.filed_at.load(Relaxed) {
            slot.filed_at.store(when, Relaxed);
            self.heap.push(HeapEntry { when, key });
        }
    }

    /// Looks at the top at the time `now`, and removes it if it is due. Each removal is paid from
    /// `budget`.
    #[inline]
    pub(crate) fn next<T>(&mut self, store: &JobStore<T>, now: u64, budget: &mut usize) -> Next {
        while let Some(top) = self.heap.first() {
            let slot = store.slab.slot(top.key.index());
            let deadline = current_deadline(slot, top);
            let stands = deadline.is_some_and(|deadline| deadline <= top.when);
            let distance = top.when.saturating_sub(now);
            if stands && distance > 0 || deadline.is_some() && distance > LOOKAHEAD {
                self.due_in_a_row = 0;
                return Next::At(top.when);
            } else if *budget == 0 || stands && !self.is_first(top) {
                return Next::Unsettled;
            }
            *budget -= 1;
            if stands {
                self.move_top(store, top.key, Some(NEVER));
                self.note_due(now);
                return Next::Due(top);
            }
            self.move_top(store, top.key, deadline);
        }
        self.due_in_a_row = 0;
        Next::At(NEVER)
    }

    /// Whether no job that has yet to be filed can come before `top`.
    #[inline]
    fn is_first(&self, top: HeapEntry) -> bool {
        (!self.has_backlog() || top.when < self.backlog.earliest)
            && self.out_of_turn.is_none_or(|other| top.precedes(other))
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
                deadline => self.move_top(store, top.key, deadline),
            }
        }
        NEVER
    }

    #[inline]
    fn file_first_of_backlog<T>(&mut self, store: &JobStore<T>) {
        let index = self.backlog.first;
        let slot = store.slab.slot(index);
        self.backlog.first = slot.next_listed.load(Relaxed);
        store.slab.prefetch_older(slot);
        let state = slot.unlist();
        let (when, key) = (state.deadline, state.key(index));
        if state.is_fresh() {
            slot.filed_at.store(NEVER, Relaxed);
            if when != NEVER && !key.precedes(self.horizon) {
                let entry = HeapEntry { when, key };
                let first = self.out_of_turn.filter(|first| first.precedes(entry));
                self.out_of_turn = first.or(Some(entry));
            }
        }
        if state.is_waiting() {
            self.file(slot, key, when);
        }
    }

    /// Moves the top entry back to `deadline`. At `NEVER` its job has no entry any more, and `None`
    /// only removes a dead one.
    #[inline]
    fn move_top<T>(&mut self, store: &JobStore<T>, key: Key, deadline: Option<u64>) {
        (self.heap).remove_first(|soon| store.slab.prefetch(soon.key.index()));
        if let Some(deadline) = deadline {
            let slot = store.slab.slot(key.index());
            slot.filed_at.store(NEVER, Relaxed);
            self.file(slot, key, deadline);
        }
    }

    /// Starts a sweep if most entries must be dead, given how many `jobs` are pending.
    fn consider_sweeping(&mut self, jobs: u32) {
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
    fn sweep<T>(&mut self, store: &JobStore<T>) -> bool {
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

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::timer::clock::Clock;
    use crate::timer::dispatch::driver::portable::PortableDriver;
    use crate::timer::store::slot::JobKind;
    use std::sync::Weak;

    #[test]
    fn returning_to_the_same_deadline_does_not_grow_the_heap() {
        const JOBS: usize = 4000;
        const FAR: u64 = 1 << 60;
        let store = JobStore::new(
            JOBS as u32,
            0,
            Clock::new(None),
            Weak::<PortableDriver>::new(),
        );
        let submit = |_| {
            let mut owned = store.slab.acquire().unwrap();
            let key = owned.key();
            owned.fill(());
            store.submit(owned, FAR, JobKind::Once);
            key
        };
        let keys: Vec<Key> = (0..JOBS).map(submit).collect();
        let mut dispatcher = Dispatcher::new(0);
        while dispatcher.collect(&store) {}
        let next =
            |dispatcher: &mut Dispatcher, now| dispatcher.next(&store, now, &mut { JOBS * 20 });

        for batch in keys.chunks(BUDGET / 2).cycle().take(500) {
            assert!(batch.iter().all(|&key| store.reschedule(key, 1)));
            dispatcher.collect(&store);
            assert!(batch.iter().all(|&key| store.reschedule(key, FAR)));
            assert!(matches!(next(&mut dispatcher, 1), Next::At(_)));
            assert!(dispatcher.heap.tree().len() < 4 * JOBS);
        }
        assert_eq!(next(&mut dispatcher, FAR - 1), Next::At(FAR));
        for key in keys {
            assert_eq!(
                next(&mut dispatcher, FAR),
                Next::Due(HeapEntry { when: FAR, key })
            );
        }
        assert_eq!(next(&mut dispatcher, FAR), Next::At(NEVER));
    }
}
