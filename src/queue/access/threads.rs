//! Finds the current thread's lease, by its id.
//!
//! The table is the queue's own, so a thread keeps nothing, and either may end first. An entry is
//! never removed. It passes to the next thread that gets the same id, as those that replace exited
//! threads usually do.

use alloc::boxed::Box;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::lease::{Lease, MOST_THREADS};
use crate::hash::hash_address;
use crate::hazard::raw::thread_id::thread_id;
use crate::queue::list::End;
use crate::sync::{AtomicPtr, AtomicUsize, MODEL, const_fn};

/// A hash table with linear probing, which is at most a quarter full, since guests search it in
/// vain. The two ends have every other entry.
type Entries = [Entry; ENTRIES];
const ENTRIES: usize = if MODEL { 8 } else { 8 * MOST_THREADS as usize };

const VACANT: usize = 0;

#[derive(Default)]
struct Entry {
    /// A thread's id, plus the end.
    key: AtomicUsize,
    /// Written and read only by the thread that has that id.
    lease: AtomicPtr<Lease>,
}

/// Null until a thread gets a lease.
pub(in crate::queue) struct Threads(AtomicPtr<Entries>);

impl Threads {
    const_fn! {
        pub(in crate::queue) const fn new() -> Self {
            Self(AtomicPtr::new(ptr::null_mut()))
        }
    }

    #[inline(always)]
    fn entries(&self) -> Option<&Entries> {
        // Partner: `make_room`. The table is then seen as it was built, and never as an earlier
        // one at the same address, whose leases are gone.
        let entries = self.0.load(Acquire);
        // SAFETY: the table is freed only with `self`.
        unsafe { entries.as_ref() }
    }

    #[inline(always)]
    #[allow(clippy::question_mark, reason = "unoptimised, `?` is a call")]
    pub(super) fn own_lease(&self, end: End) -> Option<&Lease> {
        let Some(entries) = self.entries() else {
            return None;
        };
        let Some(thread) = thread_id() else {
            return None;
        };
        let mut index = first_choice(thread, end);
        loop {
            let entry = &entries[index];
            match entry.key.load(Relaxed) {
                key if key == thread + end as usize => {
                    // SAFETY: the promise of `insert`, which this thread or its forerunner has finished.
                    return Some(unsafe { &*entry.lease.load(Relaxed) });
                }
                VACANT => return None,
                _ => index = (index + 2) % ENTRIES,
            }
        }
    }

    /// Whether the current thread has an id, and no lease at that end.
    pub(super) fn can_add_caller(&self, end: End) -> bool {
        thread_id().is_some() && self.own_lease(end).is_none()
    }

    /// Makes the table, unless that would allocate and may not. Says whether there is one.
    pub(in crate::queue) fn make_room(&self, may_allocate: bool) -> bool {
        if self.entries().is_none() && may_allocate {
            let own = Box::into_raw(Box::<Entries>::new(core::array::from_fn(|_| {
                Entry::default()
            })));
            // Partner: `entries`.
            if (self
                .0
                .compare_exchange(ptr::null_mut(), own, Release, Relaxed))
            .is_err()
            {
                // SAFETY: it was never shared.
                drop(unsafe { Box::from_raw(own) });
            }
        }
        self.entries().is_some()
    }

    /// # Safety
    /// `make_room` and `can_add_caller` have said yes. The lease is of that end, is
    /// nobody else's, and outlives `self`.
    pub(super) unsafe fn insert(&self, end: End, lease: &Lease) {
        let (entries, thread) = (self.entries().zip(thread_id())).expect("both have been checked");
        let claim = |entry: &&Entry| {
            let key = thread + end as usize;
            (entry.key.compare_exchange(VACANT, key, Relaxed, Relaxed)).is_ok()
        };
        let probes = (first_choice(thread, end)..).step_by(2).take(ENTRIES / 2);
        let entry = probes.map(|index| &entries[index % ENTRIES]).find(claim);
        let entry = entry.expect("there are more entries than leases");
        entry.lease.store(ptr::from_ref(lease).cast_mut(), Relaxed);
    }
}

#[inline(always)]
fn first_choice(thread: usize, end: End) -> usize {
    2 * hash_address(thread, const { ENTRIES.ilog2() - 1 }) + end as usize
}

impl Drop for Threads {
    fn drop(&mut self) {
        let entries = self.0.load(Relaxed);
        if !entries.is_null() {
            // SAFETY: it was boxed, and `&mut self` shows that no call is under way.
            drop(unsafe { Box::from_raw(entries) });
        }
    }
}
