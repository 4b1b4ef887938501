//! The ring with the type of its items. This shell and the two fast paths are all that is compiled
//! for each type.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::ops::Deref;
use core::panic::{RefUnwindSafe, UnwindSafe};
use core::{mem, ptr};

#[cfg(not(all(loom, feature = "loom", not(test))))]
use super::RawRing;
#[cfg(all(loom, feature = "loom", not(test)))]
use super::mock::RawRing;
use super::push::Mode;
use super::{Popped, Pushed};
use crate::std_traits::drop_all;

/// The queue behind [`ArrayQueue`](super::ArrayQueue) and bounded channels, which can also be
/// closed and reserved. The calls that move no item are those of [`RawRing`].
pub(crate) struct Ring<T> {
    pub(super) raw: RawRing,
    /// Invariant, since a shared ring takes items in.
    items: PhantomData<*mut T>,
}

// SAFETY: the ring owns its items, and its cells belong to no thread.
unsafe impl<T: Send> Send for Ring<T> {}
// SAFETY: a shared ring moves items between threads, and never lends one out.
unsafe impl<T: Send> Sync for Ring<T> {}

// No user code runs while an operation is half done.
impl<T> UnwindSafe for Ring<T> {}
impl<T> RefUnwindSafe for Ring<T> {}

impl<T> Deref for Ring<T> {
    type Target = RawRing;

    #[inline(always)]
    fn deref(&self) -> &RawRing {
        &self.raw
    }
}

impl<T> Ring<T> {
    pub(crate) const DEFAULT_THREADS: usize = 8;

    /// A ring for `capacity` items, with a spare cell for each of `threads` calls.
    #[inline]
    #[track_caller]
    pub(crate) fn new(capacity: usize, threads: usize) -> Self {
        Self {
            raw: RawRing::new(capacity, threads, const { Layout::new::<T>() }),
            items: PhantomData,
        }
    }

    /// Pushes the item out of `unsent`, or leaves it there.
    #[inline]
    pub(crate) fn offer(&self, unsent: &mut Option<T>) -> Pushed {
        self.offer_as(Mode::Ordinary, unsent)
    }

    /// Like `offer`, into the room that the caller has reserved. It ends that reservation.
    pub(crate) fn offer_reserved(&self, unsent: &mut Option<T>) -> Pushed {
        let pushed = self.offer_as(Mode::Reserved, unsent);
        self.cancel_reservation();
        pushed
    }

    /// `mode` is not `Forced`.
    #[inline(always)]
    fn offer_as(&self, mode: Mode<'_>, unsent: &mut Option<T>) -> Pushed {
        let item = unsent.as_mut().expect("there is no item to push");
        // SAFETY: the item is forgotten if it has moved, and a reference is valid for writes.
        unsafe {
            let pushed = self.raw.push(mode, item);
            if let Pushed::Done = pushed {
                ptr::write(unsent, None);
            }
            pushed
        }
    }

    /// Like `offer`, but if there is no room it displaces the oldest item, which is left in `unsent`.
    /// It is "full" only if reservations hold the whole capacity.
    ///
    /// Where they hold all that is left of it, this is a push into their room and then a pop. So an
    /// `offer_reserved` in between may be refused, and the caller must then wake whoever waits.
    #[inline]
    pub(crate) fn force(&self, unsent: &mut Option<T>) -> Pushed {
        loop {
            let item = unsent.as_mut().expect("there is no item to push");
            let mut displaced = false;
            // SAFETY: the item is forgotten if it has moved and nothing is in its place.
            match unsafe { self.raw.push(Mode::Forced(&mut displaced), item) } {
                // SAFETY: a reference is valid for writes.
                Pushed::Done if !displaced => unsafe { ptr::write(unsent, None) },
                Pushed::Full if !self.is_empty() => match self.force_into_reserved(unsent) {
                    Pushed::Full => continue,
                    pushed => return pushed,
                },
                pushed => return pushed,
            }
            return Pushed::Done;
        }
    }

    /// Pushes into room that is only reserved, and displaces the oldest item to make up for it. It
    /// is "full" if the ring has changed, so that the caller has to try again.
    #[cold]
    fn force_into_reserved(&self, unsent: &mut Option<T>) -> Pushed {
        let popped = self.popped();
        if self.has_room() {
            return Pushed::Full;
        }
        // The push comes first, so that no item is in hand if the ring has closed.
        let pushed = self.offer_as(Mode::Reserved, unsent);
        // Another call's pop may have made up for it already.
        let is_owed = || !self.has_room() && (self.popped() == popped || self.is_overcommitted());
        if pushed == Pushed::Done && is_owed() {
            self.pop_into(unsent);
        }
        pushed
    }

    /// The oldest item. The error is never `Done`.
    #[inline]
    pub(crate) fn pop(&self) -> Result<T, Popped> {
        let taken = self.raw.take::<T>()?;
        // SAFETY: `taken` gives the item up, and keeps its cell until after the read.
        Ok(unsafe { taken.cell.cast::<T>().read() })
    }

    /// Like `pop`, into `received`, which is `None`.
    #[inline]
    pub(crate) fn pop_into(&self, received: &mut Option<T>) -> Popped {
        debug_assert!(received.is_none());
        match self.raw.take::<T>() {
            // SAFETY: as in `pop`, and a reference is valid for writes.
            Ok(taken) => unsafe { ptr::write(received, Some(taken.cell.cast::<T>().read())) },
            Err(reason) => return reason,
        }
        Popped::Done
    }
}

impl<T> Drop for Ring<T> {
    #[inline]
    fn drop(&mut self) {
        if mem::needs_drop::<T>() {
            // SAFETY: `pop_unshared` gives the item up, and there is no other call.
            let drop_item = |cell: *mut u8| unsafe { ptr::drop_in_place(cell.cast::<T>()) };
            drop_all(&mut || self.raw.pop_unshared().map(drop_item).is_some());
        }
    }
}
