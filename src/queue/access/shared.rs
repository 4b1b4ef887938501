//! The cursors that an end of a queue keeps for whoever calls.
//!
//! A call holds one for its own length, so its thread keeps nothing and needs no set-up. Their number
//! follows the most that were ever held at once, and an idle one keeps no node from being reused.
//!
//! A call tries the *planned* cursors in order, and passes one only while another holds it. So of
//! `k` holders and callers at once, at most `k - 1` pass the first, `k - 2` the second, and none the
//! `k`th (Moir and Anderson's long-lived renaming). A handle that leases one skips the first, but the
//! plan has a cursor for each lease beside one for each call.
//!
//! Past the plan, cursors are added in blocks and
//! searched as a hash table is, so that a call does not step over every thread that is stalled.

use std::{iter, ptr};

use super::{HazardSlot, Missed};
use crate::hash::hash_address;
use crate::hazard::Chain;
use crate::queue::cursor::Cursor;
use crate::sync::{MODEL, UnsafeCell, const_fn};

/// How many cursors of an added block a call tries, and the size of the first block.
const PROBES: usize = if MODEL { 1 } else { 4 };

pub(super) struct SharedCursor {
    pub(super) hazard: HazardSlot,
    pub(super) cursor: UnsafeCell<Cursor>,
}

// SAFETY: only the holder of `hazard` touches `cursor`.
unsafe impl Sync for SharedCursor {}

impl SharedCursor {
    const_fn! {
        const fn new() -> Self {
            Self { hazard: HazardSlot::new(), cursor: UnsafeCell::new(Cursor::DETACHED) }
        }
    }

    /// Makes the caller the holder, unless there is one.
    #[inline(always)]
    fn try_hold(&self) -> bool {
        while let Some(key) = self.hazard.idle_key() {
            if self.hazard.try_hold_at(key).is_ok() {
                if key == 0 {
                    // SAFETY: the caller is the holder. Whatever node the cursor had is lost to it.
                    (self.cursor).with_mut(|cursor| unsafe { *cursor = Cursor::DETACHED });
                }
                return true;
            }
        }
        false
    }

    /// # Safety
    /// The caller is the holder.
    #[inline(always)]
    pub(super) unsafe fn release(&self) {
        // SAFETY: the caller's promise.
        let key = self.cursor.with(|cursor| unsafe { (*cursor).key() });
        self.hazard.release(key);
    }
}

/// A cursor on a cache line of its own.
#[repr(align(64))]
struct Padded(SharedCursor);

fn block(cursors: usize) -> Box<[Padded]> {
    (0..cursors).map(|_| Padded(SharedCursor::new())).collect()
}

// The fields between the two cursors put them on different cache lines.
#[repr(C)]
pub(super) struct SharedCursors {
    pub(super) first: SharedCursor,
    further_planned: Option<Box<[Padded]>>,
    added: Chain<Box<[Padded]>>,
    second: SharedCursor,
}

impl SharedCursors {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                first: SharedCursor::new(),
                further_planned: None,
                added: Chain::new(),
                second: SharedCursor::new(),
            }
        }
    }

    /// Makes sure that this many can be held at once without allocating.
    pub(super) fn plan(&mut self, holders: usize) {
        self.further_planned = Some(block(holders.saturating_sub(2)));
    }

    /// Makes the caller the holder of the first cursor, if that is idle and has a node.
    #[inline(always)]
    pub(super) fn resume_first(&self) -> Result<&SharedCursor, Missed> {
        match self.first.hazard.idle_key() {
            None => Err(Missed::Held),
            Some(0) => Err(Missed::Otherwise),
            Some(key) => self.first.hazard.try_hold_at(key).map(|()| &self.first),
        }
    }

    /// Makes the caller the holder of a cursor. Fails only if it would have to allocate one.
    #[inline(always)]
    pub(super) fn hold(&self, may_allocate: bool) -> Option<&SharedCursor> {
        if self.first.try_hold() {
            return Some(&self.first);
        }
        self.hold_another(may_allocate)
    }

    /// Like [`hold`](Self::hold), but leaves the first cursor to others.
    #[inline(never)]
    pub(super) fn hold_another(&self, may_allocate: bool) -> Option<&SharedCursor> {
        let try_hold = |shared: &&SharedCursor| shared.try_hold();
        if let Some(planned) = self.planned_after_first().find(try_hold) {
            return Some(planned);
        }
        // The address of a local tells threads apart, and needs no thread-local.
        let start = hash_address(ptr::from_ref(&may_allocate).addr(), 24);
        loop {
            for block in self.added.iter() {
                let probe = |step: usize| &block[(start + step) & (block.len() - 1)].0;
                if let Some(found) = (0..PROBES).map(probe).find(try_hold) {
                    return Some(found);
                }
            }
            // Probes can miss in a table that is nearly empty, as one thread's handles all do.
            let total = self.all_added().count();
            let idle = self
                .all_added()
                .filter_map(|shared| shared.hazard.idle_key());
            if may_allocate && idle.count() <= total / 2 {
                self.added.push(block((total + PROBES).next_power_of_two()));
            } else if let found @ Some(_) = self.all_added().find(try_hold) {
                return found;
            } else if !may_allocate {
                return None;
            }
        }
    }

    #[inline]
    fn all_added(&self) -> impl Iterator<Item = &SharedCursor> {
        self.added.iter().flatten().map(|padded| &padded.0)
    }

    #[inline]
    fn planned_after_first(&self) -> impl Iterator<Item = &SharedCursor> {
        let further = self.further_planned.as_deref().unwrap_or_default();
        iter::once(&self.second).chain(further.iter().map(|padded| &padded.0))
    }

    #[inline]
    pub(super) fn for_each_hazard(&self, mut visit: impl FnMut(&HazardSlot)) {
        visit(&self.first.hazard);
        (self.planned_after_first()).for_each(|shared| visit(&shared.hazard));
        self.all_added().for_each(|shared| visit(&shared.hazard));
    }
}
