//! The slots in a thread's record.

use std::alloc::System;
use std::ops::{Deref, Range};
use std::sync::atomic;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use crate::hazard::raw::{EMPTY, Slot};
use crate::hazard::support::table::{Entry, Table};
use crate::sync::MODEL;

pub(crate) const INLINE_SLOTS: usize = if MODEL { 2 } else { 8 };
/// Inline slots that only guards take, so that long-lived hazards never slow a load down.
pub(crate) const KEPT_FOR_GUARDS: usize = if MODEL { 0 } else { 4 };

/// A slot that is held until this is dropped.
///
/// It needs nothing of the thread that took it. So it may outlive that thread's lease of the
/// record, or move to another thread on a coroutine's stack.
pub(crate) enum HeldSlot<'domain> {
    Inline(&'domain Slot),
    Extra(&'domain Entry<Slot>),
}

impl Deref for HeldSlot<'_> {
    type Target = Slot;

    #[inline]
    fn deref(&self) -> &Slot {
        match self {
            Self::Inline(slot) => slot,
            Self::Extra(entry) => entry,
        }
    }
}

impl Drop for HeldSlot<'_> {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn release(entry: &Entry<Slot>) {
            entry.release();
        }
        Slot::release(self);
        if let Self::Extra(entry) = self {
            release(entry);
        }
    }
}

/// One thread's slots. Only the record's leaseholder takes them; any thread reads them.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Slots {
    inline: [Slot; INLINE_SLOTS],
    /// Scans read only those that are held. Not from the global allocator, which may itself load.
    extra: Table<Slot, System>,
    /// The most extra slots that the leaseholder has held at once. For `Stats`, so not modelled.
    most_extra: atomic::AtomicUsize,
}

impl Slots {
    /// One of these inline slots. It counts as free until the caller sets it.
    #[inline(always)]
    pub(crate) fn take_inline(&self, among: Range<usize>) -> Option<HeldSlot<'_>> {
        let free = self.inline[among].iter().find(|slot| slot.is_free());
        free.map(HeldSlot::Inline)
    }

    pub(crate) fn take_extra(&self) -> HeldSlot<'_> {
        let entry = self.extra.claim();
        if self.extra_held() > self.most_extra.load(Relaxed) {
            self.most_extra.store(self.extra_held(), Relaxed);
        }
        HeldSlot::Extra(entry)
    }

    /// Visits every slot that may be held, until `found` says yes.
    #[inline(always)]
    pub(crate) fn find(&self, mut found: impl FnMut(&Slot) -> bool) -> Option<&Slot> {
        let inline = self.inline.iter().find(|slot| found(slot));
        if inline.is_some() || !self.extra.was_ever_used() {
            return inline;
        }
        self.find_extra(found)
    }

    #[inline(never)]
    fn find_extra(&self, mut found: impl FnMut(&Slot) -> bool) -> Option<&Slot> {
        self.extra.iter().map(Deref::deref).find(|slot| found(slot))
    }

    pub(crate) fn are_free(&self) -> bool {
        self.find(|slot| !slot.is_free()).is_none()
    }

    pub(crate) fn extra_held(&self) -> usize {
        self.extra.len()
    }

    /// The slots that the leaseholder has had a use for, held or free.
    pub(crate) fn count(&self) -> usize {
        INLINE_SLOTS + self.most_extra.load(Relaxed)
    }

    pub(crate) fn reset_count(&self) {
        self.most_extra.store(self.extra_held(), Relaxed);
    }
}
