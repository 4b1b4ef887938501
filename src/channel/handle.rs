//! A counted pointer to a channel, for one of its ends.
//!
//! It does the work of an `Arc` with the counts that the channel keeps anyway, which saves a cache
//! line and half of the locked instructions in a short-lived channel.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::process::abort;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::shared::Shared;
use super::wait::End;
use crate::sync::{AtomicUsize, Counter};

/// The handles of an end share one `Owner`, which the last of them drops.
pub(super) struct Handle<T, const SENDS: bool>(ManuallyDrop<Owner<T>>);

/// Keeps the channel's memory alive, but neither of its ends connected.
pub(super) struct Owner<T>(NonNull<Shared<T>>, PhantomData<Shared<T>>);

// SAFETY: as for an `Arc`, whose counts these are.
unsafe impl<T: Send> Send for Owner<T> {}
// SAFETY: as above. A shared channel moves messages between threads, and never lends one out.
unsafe impl<T: Send> Sync for Owner<T> {}

impl<T> Unpin for Owner<T> {}

pub(super) struct Counts {
    /// By [`End`].
    handles: [Counter; 2],
    /// One for each end that has a handle, and one for each weak sender.
    owners: AtomicUsize,
}

impl Counts {
    /// For the two handles of [`pair`].
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            handles: [Counter::new(1), Counter::new(1)],
            owners: AtomicUsize::new(2),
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
    (Handle::new(shared), Handle::new(shared))
}

impl<T, const SENDS: bool> Handle<T, SENDS> {
    const END: End = if SENDS { End::Send } else { End::Recv };

    /// For a handle that has been counted.
    #[inline]
    fn new(shared: NonNull<Shared<T>>) -> Self {
        Self(ManuallyDrop::new(Owner(shared, PhantomData)))
    }

    pub(super) fn downgrade(&self) -> Owner<T> {
        Owner::clone(&self.0)
    }

    fn count(&self) -> &Counter {
        &self.counts.handles[Self::END as usize]
    }

    /// What tells this channel from every other that is alive.
    #[inline]
    pub(super) fn address(&self) -> usize {
        self.0.0.addr().get()
    }
}

impl<T, const SENDS: bool> Deref for Handle<T, SENDS> {
    type Target = Shared<T>;

    #[inline]
    fn deref(&self) -> &Shared<T> {
        self.0.shared()
    }
}

impl<T, const SENDS: bool> Clone for Handle<T, SENDS> {
    #[inline]
    fn clone(&self) -> Self {
        // Only handles that are forgotten can be so many. To wrap would free the channel early.
        if self.count().fetch_add(1, Relaxed) > usize::MAX / 2 {
            abort();
        }
        Self::new(self.0.0)
    }
}

impl<T, const SENDS: bool> Drop for Handle<T, SENDS> {
    #[inline]
    fn drop(&mut self) {
        // Partner: itself. What every handle did comes before the last one closes the channel.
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
        // SAFETY: this is the last handle of its end, and is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) };
        panics.resume();
    }
}

impl<T> Owner<T> {
    #[inline]
    fn shared(&self) -> &Shared<T> {
        // SAFETY: it is freed only after the last owner has been dropped.
        unsafe { self.0.as_ref() }
    }

    /// A new sender's handle, unless the last one has been dropped.
    pub(super) fn upgrade(&self) -> Option<Handle<T, true>> {
        let senders = &self.shared().counts.handles[End::Send as usize];
        let add = |count| (1..usize::MAX / 2).contains(&count).then(|| count + 1);
        senders.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(Handle::new(self.0))
    }
}

impl<T> Clone for Owner<T> {
    fn clone(&self) -> Self {
        // As for a handle.
        if self.shared().counts.owners.fetch_add(1, Relaxed) > usize::MAX / 2 {
            abort();
        }
        Self(self.0, PhantomData)
    }
}

impl<T> Drop for Owner<T> {
    #[inline]
    fn drop(&mut self) {
        // Partner: itself. All that the other owners did comes before the last frees the channel.
        // Loom cannot see this: it does not take the freeing of memory for an access.
        if self.shared().counts.owners.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: it came from a box, and every owner has finished with it.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}
