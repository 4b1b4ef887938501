//! The owner of the heap. It files what the inbox brings and finds what is due.
//!
//! Each chore has a budget, so that none keeps a due job waiting.

use std::sync::atomic::Ordering::Relaxed;

use super::deadlines::Deadlines;
use super::heap::HeapEntry;
use crate::timer::clock::NEVER;
use crate::timer::store::inbox::Backlog;
use crate::timer::store::job_store::JobStore;
use crate::timer::store::key::{Key, NO_SLOT};

/// How many slots or entries a chore handles in one go.
pub(crate) const BUDGET: usize = 256;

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
    pub(crate) deadlines: Deadlines,
    /// What has been taken from the inbox and not filed yet.
    backlog: Backlog,
    /// The key of the next job to be submitted, as it was when the backlog was taken.
    horizon: Key,
    /// The first entry of a job from beyond the horizon. It may have come in a reused slot, ahead
    /// of older jobs that are still in the inbox, so it waits for the next `collect`.
    out_of_turn: Option<HeapEntry>,
}

impl Dispatcher {
    pub(crate) fn new(preallocated: u32) -> Self {
        let (first, earliest) = (NO_SLOT, NEVER);
        Self {
            deadlines: Deadlines::with_capacity(preallocated as usize),
            backlog: Backlog { first, earliest },
            horizon: Key::NONE,
            out_of_turn: None,
        }
    }

    /// Files some of the inbox, and sweeps some of the heap. Returns whether chores remain.
    pub(crate) fn collect<T>(&mut self, store: &JobStore<T>) -> bool {
        if !self.has_backlog() {
            let header = store.slab.header();
            (self.horizon, self.out_of_turn) = (header.next.with_index(0), None);
            self.backlog = store.inbox.take();
            self.deadlines.consider_sweeping(header.held);
        }
        for _ in 0..BUDGET {
            if !self.has_backlog() {
                break;
            }
            self.file_first_of_backlog(store);
        }
        self.deadlines.sweep(store) || self.has_backlog()
    }

    pub(crate) fn has_backlog(&self) -> bool {
        self.backlog.first != NO_SLOT
    }

    /// Looks at the top of the heap at the time `now`. Each removal is paid from `budget`.
    #[inline]
    pub(crate) fn next<T>(&mut self, store: &JobStore<T>, now: u64, budget: &mut usize) -> Next {
        let (backlog, out_of_turn) = (self.backlog, self.out_of_turn);
        // No job that has yet to be filed can come before it.
        let is_first = |top: HeapEntry| {
            (backlog.first == NO_SLOT || top.when < backlog.earliest)
                && out_of_turn.is_none_or(|other| top.precedes(other))
        };
        self.deadlines.next(store, now, budget, is_first)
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
            self.deadlines.file(slot, key, when);
        }
    }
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
            assert!(dispatcher.deadlines.heap.tree().len() < 4 * JOBS);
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
