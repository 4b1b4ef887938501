//! Pushing.
//!
//! The item is lent by pointer, and copied into a cell for each attempt. It changes owner only with
//! the CAS that publishes it, so a failed attempt has nothing to take back.

use core::ptr;

use super::Ring;
use super::contention::{Meeting, Patience};
use super::ends::Place;
use super::link::{Link, Position, State};
use super::slots::Cell;

/// The result of a push.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pushed {
    Done,
    Full,
    Closed,
}

/// What a push may do about a lack of room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Ordinary,
    /// It may use reserved room.
    Reserved,
    /// It may displace the oldest item.
    Forced,
}

/// Who owns what after a push.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The ring has the item, and the caller must forget its copy.
    Moved,
    /// The ring has the item, and the oldest one has been written in its place.
    Swapped,
    Full,
    Closed,
}

/// # Safety
/// The caller must own `cell`, and `item` must be valid for reads.
#[inline]
unsafe fn copy_into<T>(cell: &Cell<T>, item: *const T) {
    // SAFETY: the caller's promise.
    cell.with_mut(|cell| unsafe { ptr::copy_nonoverlapping(item, cell.cast(), 1) });
}

impl<T> Ring<T> {
    /// Pushes the item out of `unsent`, or leaves it there.
    #[inline]
    pub(crate) fn offer(&self, unsent: &mut Option<T>) -> Pushed {
        self.offer_as(Mode::Ordinary, unsent)
    }

    /// Like `offer`, but a full ring gives up its oldest item, which is left in `unsent`. It is
    /// "full" only while it has room, all of which is reserved.
    #[inline]
    pub(crate) fn force(&self, unsent: &mut Option<T>) -> Pushed {
        self.offer_as(Mode::Forced, unsent)
    }

    /// Like `offer`, into the room that the caller has reserved. It ends that reservation.
    pub(crate) fn offer_reserved(&self, unsent: &mut Option<T>) -> Pushed {
        let pushed = self.offer_as(Mode::Reserved, unsent);
        self.cancel_reservation();
        pushed
    }

    #[inline]
    fn offer_as(&self, mode: Mode, unsent: &mut Option<T>) -> Pushed {
        let item = unsent.as_mut().expect("there is no item to push");
        // SAFETY: the item is forgotten below if it has moved.
        match unsafe { self.push(mode, item) } {
            Outcome::Moved => {
                // SAFETY: a reference is valid for writes. This forgets the item.
                unsafe { ptr::write(unsent, None) };
                Pushed::Done
            }
            Outcome::Swapped => Pushed::Done,
            Outcome::Full => Pushed::Full,
            Outcome::Closed => Pushed::Closed,
        }
    }

    /// # Safety
    /// `item` must be the caller's own, valid for reads and writes, and forgotten if it is `Moved`.
    #[inline]
    pub(super) unsafe fn push(&self, mode: Mode, item: *mut T) -> Outcome {
        let tail = self.place(self.producers.tail.hint());
        let free = tail.position.home(State::Free);
        // SAFETY: a position's slot is below the capacity.
        let cell = unsafe { self.slots.cell(self.laps.slot(tail.position)) };
        let link = tail.link();
        // SAFETY: that is the cell that `free` names, and the rest is the caller's promise.
        if link == free && self.reserved() == 0 && unsafe { self.fill(tail, free, cell, item) } {
            return Outcome::Moved;
        }
        if mode != Mode::Forced
            && link == self.laps.lap_before(tail.position).home(State::Full)
            && !self.may_pause(Meeting::PushMetPop, tail.position)
        {
            return Outcome::Full;
        }
        // SAFETY: the caller's promise.
        unsafe { self.push_slowly(mode, item) }
    }

    /// # Safety
    /// As for `push`.
    #[inline(never)]
    unsafe fn push_slowly(&self, mode: Mode, item: *mut T) -> Outcome {
        let mut patience = Patience::default();
        loop {
            let (position, link) = self.tail();
            if link.is_closed() {
                return Outcome::Closed;
            }
            if !self.admits(mode, position, link) {
                if self.stand_back_once(&mut patience, position, link) {
                    continue;
                }
                return Outcome::Full;
            }
            let tail = self.place(position);
            if link.state() == State::Free {
                // SAFETY: that is the link's cell, and the rest is the caller's promise.
                if unsafe { self.fill(tail, link, self.cell(self.laps.cell(link)), item) } {
                    return Outcome::Moved;
                }
            } else if let Some(spare) = self.wait_or_take_spare(&mut patience, position, link) {
                // SAFETY: this call owns the spare, and the rest is the caller's promise.
                if let Some(outcome) = unsafe { self.publish_spare(tail, link, spare, item) } {
                    return outcome;
                }
            }
        }
    }

    /// Whether there is room for this kind of push, at a tail that is open.
    fn admits(&self, mode: Mode, tail: Position, link: Link) -> bool {
        match (link.state(), mode) {
            (State::Full, mode) => mode == Mode::Forced,
            (_, Mode::Reserved) => true,
            _ => match self.reserved() {
                0 => true,
                reserved => self.has_room_beyond(tail, reserved),
            },
        }
    }

    /// Tries to publish the item in the cell that is at the tail already.
    ///
    /// # Safety
    /// As for `push`, and `cell` must be the one that `free` names.
    #[inline]
    unsafe fn fill(&self, tail: Place<'_>, free: Link, cell: &Cell<T>, item: *const T) -> bool {
        let writing = free.with_state(State::Writing);
        let next = self.laps.advance(tail.position, 1);
        self.prefetch_beyond(tail.position);
        if !tail.replace(free, writing) {
            self.stand_back(Meeting::PushMetPush, tail.position);
            return false;
        }
        // SAFETY: this call made the link `Writing`, so it owns the cell.
        unsafe { copy_into(cell, item) };
        if !tail.replace(writing, free.with_state(State::Full)) {
            self.release_slowly(tail, writing);
            return false;
        }
        self.producers.tail.set_hint(next);
        true
    }

    /// Tries to publish the item in `spare`, in place of `link`, which is not `Free`.
    ///
    /// # Safety
    /// As for `push`. The caller must own `spare`, and gives it up.
    unsafe fn publish_spare(
        &self,
        tail: Place<'_>,
        link: Link,
        spare: usize,
        item: *mut T,
    ) -> Option<Outcome> {
        // SAFETY: the caller's promise.
        unsafe { copy_into(self.cell(spare), item) };
        if !tail.replace(
            link,
            self.laps.with_cell(tail.position.home(State::Full), spare),
        ) {
            self.give_spare(spare);
            return None;
        }
        let next = self.laps.advance(tail.position, 1);
        self.producers.tail.set_hint(next);
        if link.state() != State::Full {
            return Some(Outcome::Moved);
        }
        self.head.set_hint(self.laps.lap_before(next));
        let oldest = self.laps.cell(link);
        // SAFETY: the CAS took that cell from its link, with the item in it.
        (self.cell(oldest)).with(|cell| unsafe { ptr::copy_nonoverlapping(cell.cast(), item, 1) });
        self.give_spare(oldest);
        Some(Outcome::Swapped)
    }

    /// An ordinary push with no locked instruction, into a ring that is never closed or reserved.
    ///
    /// # Safety
    /// As for `push`.
    #[inline]
    pub(super) unsafe fn push_alone(&mut self, item: *const T) -> Outcome {
        let (tail, link) = self.tail();
        if link.state() != State::Free {
            return Outcome::Full;
        }
        // SAFETY: the cell is vacant, and there is no other call.
        unsafe { copy_into(self.cell(self.laps.cell(link)), item) };
        self.place(tail).set(link.with_state(State::Full));
        self.producers.tail.set_hint(self.laps.advance(tail, 1));
        Outcome::Moved
    }
}
