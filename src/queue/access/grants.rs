//! The list of the threads that keep a cursor at one end of a queue.
//!
//! A scan reads these threads' hazards and no others, and no other thread can keep a node from
//! being reused between calls. So neither depends on how many threads the process has.
//!
//! A grant is *live* while the entry that it points to names this list as its grantor. A thread
//! ends its grant by changing that word of its own, and the next to ask takes the grant over.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::HazardSlot;
use super::thread_cache::CachedCursor;
use crate::hazard::{AtomicTagged, Tagged};
use crate::queue::sizing::MOST_KEPT_CURSORS;

pub(super) struct Grants {
    /// Filled in order, and never null again. The tag advances with each grant, or a thread that
    /// found one ended could take it over after the same entry has been granted it anew.
    entries: [AtomicTagged<CachedCursor>; MOST_KEPT_CURSORS],
    limit: usize,
}

/// A grant that was not live, as it was then.
pub(super) struct Vacancy<'a> {
    grant: &'a AtomicTagged<CachedCursor>,
    seen: Tagged<CachedCursor>,
}

impl Grants {
    pub(super) fn new(limit: usize) -> Box<Self> {
        Box::new(Self {
            entries: Default::default(),
            limit,
        })
    }

    /// What a live entry holds as its grantor.
    fn id(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// Each grant that may be made, with its value and its entry.
    #[inline]
    fn read(&self) -> impl Iterator<Item = (Vacancy<'_>, Option<&'static CachedCursor>)> {
        self.entries[..self.limit].iter().map(|grant| {
            // Partner: `grant`. The entry is then seen as assigned, and the one before it as gone.
            let seen = grant.load(Acquire);
            // SAFETY: entries are never freed.
            (Vacancy { grant, seen }, unsafe { seen.ptr.as_ref() })
        })
    }

    /// A grant that is not live. It is the one that last listed `own`, if any, since with two the
    /// entry would keep both live.
    pub(super) fn vacancy(&self, own: Option<&CachedCursor>) -> Option<Vacancy<'_>> {
        let mut first = None;
        for (vacancy, entry) in self.read() {
            let Some(entry) = entry else {
                return first.or(Some(vacancy));
            };
            if own.is_some_and(|own| ptr::eq(own, entry)) {
                return Some(vacancy);
            }
            if first.is_none() && entry.has_left(self.id()) {
                first = Some(vacancy);
            }
        }
        first
    }

    /// Gives `entry` a grant if one is free, in place of the one that it has from another end.
    ///
    /// # Safety
    /// The entry is this thread's, and its cursor is not in use.
    pub(super) unsafe fn grant(&self, entry: &'static CachedCursor) {
        let Some(Vacancy { grant, seen }) = self.vacancy(Some(entry)) else {
            return;
        };
        // SAFETY: the caller's promise.
        unsafe { entry.assign(self.id()) };
        let granted = seen.successor(ptr::from_ref(entry).cast_mut());
        // Partner: `read`.
        if (grant.compare_exchange(seen, granted, Release, Relaxed)).is_err() {
            // SAFETY: as above.
            unsafe { entry.assign(CachedCursor::VACANT) };
        }
    }

    #[inline]
    pub(super) fn for_each_hazard(&self, mut visit: impl FnMut(&HazardSlot)) {
        (self.read().map_while(|(_, entry)| entry)).for_each(|entry| visit(&entry.hazard));
    }
}

impl Drop for Grants {
    fn drop(&mut self) {
        (self.read().map_while(|(_, entry)| entry)).for_each(|entry| entry.cancel(self.id()));
    }
}
