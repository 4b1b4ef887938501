//! A counted pointer to a channel, for one of its ends.
//!
//! It does the work of an `Arc` with the counts that the channel keeps anyway, which saves a cache
//! line and half of the locked instructions in a short-lived channel.

use std::marker::PhantomData;
use std::ops::Deref;
use std::process::abort;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::shared::Shared;
use super::wait::End;
use crate::sync::{AtomicBool, Counter};

pub(super) struct Handle<T, const SENDS: bool>(NonNull<Shared<T>>, PhantomData<Shared<T>>);

// SAFETY: as for an `Arc`, whose counts these are.
unsafe impl<T, const SENDS: bool> Send for Handle<T, SENDS> where T: Send {}
// SAFETY: as above. A shared channel moves messages between threads, and never lends one out.
unsafe impl<T, const SENDS: bool> Sync for Handle<T, SENDS> where T: Send {}

impl<T, const SENDS: bool> Unpin for Handle<T, SENDS> {}

pub(super) struct Counts {
    /// By [`End`].
    handles: [Counter; 2],
    /// Set by the first end to have finished with the channel. The second frees it.
    one_end_is_gone: AtomicBool,
}

impl Counts {
    /// For the two handles of [`pair`].
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            handles: [Counter::new(1), Counter::new(1)],
            one_end_is_gone: AtomicBool::new(false),
        }
    }

    pub(super) fn at(&self, end: End) -> usize {
        self.handles[end as usize].load(Relaxed)
    }
}

/// The first sender's handle and the first receiver's.
#[inline]
pub(super) fn pair<T>(shared: Box<Shared<T>>) -> (Handle<T, true>, Handle<T, false>) {
    let shared = NonNull::from(Box::leak(shared));
    (Handle(shared, PhantomData), Handle(shared, PhantomData))
}

impl<T, const SENDS: bool> Handle<T, SENDS> {
    const END: End = if SENDS { End::Send } else { End::Recv };

    fn count(&self) -> &Counter {
        &self.counts.handles[Self::END as usize]
    }

    /// What tells this channel from every other that is alive.
    #[inline]
    pub(super) fn address(&self) -> usize {
        self.0.addr().get()
    }
}

impl<T, const SENDS: bool> Deref for Handle<T, SENDS> {
    type Target = Shared<T>;

    #[inline]
    fn deref(&self) -> &Shared<T> {
        // SAFETY: it is freed only after the last handle of each end has been dropped.
        unsafe { self.0.as_ref() }
    }
}

impl<T, const SENDS: bool> Clone for Handle<T, SENDS> {
    #[inline]
    fn clone(&self) -> Self {
        // Only handles that are forgotten can be so many. To wrap would free the channel early.
        if self.count().fetch_add(1, Relaxed) > usize::MAX / 2 {
            abort();
        }
        Self(self.0, PhantomData)
    }
}

impl<T, const SENDS: bool> Drop for Handle<T, SENDS> {
    #[inline]
    fn drop(&mut self) {
        // Pairs with itself: what every handle did comes before the last one closes the channel.
        // Loom cannot see this: the fence that stands for the close's SeqCst acquires as well.
        if self.count().fetch_sub(1, AcqRel) == 1 {
            self.drop_last();
        }
    }
}

impl<T, const SENDS: bool> Handle<T, SENDS> {
    #[inline(never)]
    fn drop_last(&mut self) {
        let panics = self.disconnect(Self::END);
        // Pairs with itself: all that the first end did comes before the second frees the channel.
        // Loom cannot see this: it does not take the freeing of memory for an access.
        if self.counts.one_end_is_gone.swap(true, AcqRel) {
            // SAFETY: it came from a box, and every handle of both ends has finished with it.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
        panics.resume();
    }
}
