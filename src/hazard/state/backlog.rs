//! One cell's old values that wait for their destructor: a guard held them when they were
//! replaced, or the writer was offloaded.
//!
//! Three parties may drop such a value: a write to the cell, the cell's own drop, and
//! `Domain::reclaim`. So the list is the domain's. A cell claims one when it first needs it, and
//! leaves it empty to another cell as it is dropped, perhaps while a `reclaim` is looking.

use std::mem;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::hazard::raw::RetireList;
use crate::hazard::support::table::{Entry, Table};
use crate::sync::AtomicPtr;

/// Drops a value of the cell's type, and frees its block.
pub(crate) type Delete = unsafe fn(*mut ());

#[derive(Default)]
pub(crate) struct Backlog {
    pub(crate) values: RetireList,
    /// The `Delete` of the latest cell, or null before the first.
    delete: AtomicPtr<()>,
}

impl Backlog {
    /// Claims an empty backlog, for values that `delete` drops.
    pub(crate) fn open(backlogs: &Table<Self>, delete: Delete) -> &Entry<Self> {
        let backlog = backlogs.claim();
        // Partner: `horizon_and_delete`. Loom cannot see this: its exchanges meet the latest value.
        backlog.delete.store(delete as *mut (), Release);
        backlog
    }

    /// A horizon, and what drops any value up to it that the caller goes on to claim.
    pub(crate) fn horizon_and_delete(&self) -> Option<(u64, Delete)> {
        // Read first, so that the deleter is of the cell that added those values, or of a later one.
        let horizon = self.values.horizon();
        // Partner: `open`. If it is a later cell's, the earlier has claimed all its own values.
        // Loom cannot see this: its exchanges meet the latest value.
        let delete = self.delete.load(Acquire);
        // SAFETY: it is null, or `open` stored a `Delete`.
        let delete = unsafe { mem::transmute::<*mut (), Option<Delete>>(delete) };
        Some((horizon, delete?))
    }
}
