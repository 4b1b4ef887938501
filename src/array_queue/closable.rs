//! The calls of a ring that can be closed and reserved, for `ConcurrentQueue` and the channel. They
//! lend an `Option` for the item. Those that move no item are the `RawRing`'s.

use core::ptr;

use super::push::Mode;
use super::{ArrayQueue, Popped, Pushed};

impl<T> ArrayQueue<T> {
    /// Pushes the item out of `unsent`, or leaves it there.
    #[inline]
    pub(crate) fn offer(&self, unsent: &mut Option<T>) -> Pushed {
        self.offer_as(Mode::Ordinary, unsent)
    }

    /// Like `offer`, into the room that the caller has reserved. It ends that reservation.
    pub(crate) fn offer_reserved(&self, unsent: &mut Option<T>) -> Pushed {
        let pushed = self.offer_as(Mode::Reserved, unsent);
        self.raw.cancel_reservation();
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
        let popped = self.raw.popped();
        if self.raw.has_room() {
            return Pushed::Full;
        }
        // The push comes first, so that no item is in hand if the ring has closed.
        let pushed = self.offer_as(Mode::Reserved, unsent);
        // Another call's pop may have made up for it already.
        let is_owed =
            || !self.raw.has_room() && (self.raw.popped() == popped || self.raw.is_overcommitted());
        if pushed == Pushed::Done && is_owed() {
            self.pop_into(unsent);
        }
        pushed
    }

    /// Like `pop`, into `received`, which is `None`.
    #[inline]
    pub(crate) fn pop_into(&self, received: &mut Option<T>) -> Popped {
        debug_assert!(received.is_none());
        match self.raw.take::<T>() {
            // SAFETY: as in `ArrayQueue::pop`, and a reference is valid for writes.
            Ok(taken) => unsafe { ptr::write(received, Some(taken.cell.cast::<T>().read())) },
            Err(reason) => return reason,
        }
        Popped::Done
    }
}
