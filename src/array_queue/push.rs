//! Pushing.
//!
//! The item is lent by pointer, and copied into a cell for each attempt. It changes owner only with
//! the CAS that publishes it, so a failed attempt has nothing to take back.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::Ring;
use super::link::{Link, Position, State};
use super::slots::Cell;
use crate::sync::spin_loop;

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

/// How often a push looks at a held cell before it takes a spare. The holder needs only to finish a
/// copy, unless it has stalled.
const PATIENCE: u32 = if crate::sync::MODEL { 0 } else { 16 };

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
        let tail = self.producers.tail.get();
        let free = tail.home(State::Free);
        let mut losses = 0;
        if self.link(tail) == free && self.reserved() == 0 {
            // SAFETY: a position's slot is below the capacity, and the rest is the caller's promise.
            if unsafe { self.fill(tail, free, self.slots.cell(self.laps.slot(tail)), item) } {
                return Outcome::Moved;
            }
            losses = 1;
        }
        // SAFETY: the caller's promise.
        unsafe { self.push_slowly(mode, item, losses) }
    }

    /// # Safety
    /// As for `push`.
    #[inline(never)]
    unsafe fn push_slowly(&self, mode: Mode, item: *mut T, mut losses: u32) -> Outcome {
        let mut patience = PATIENCE;
        loop {
            self.back_off(losses);
            let (tail, link) = self.tail();
            if link.is_closed() {
                return Outcome::Closed;
            }
            let admitted = match link.state() {
                State::Full => mode == Mode::Forced,
                _ if mode == Mode::Reserved => true,
                _ => match self.reserved() {
                    0 => true,
                    reserved => self.has_room_beyond(tail, reserved),
                },
            };
            if !admitted {
                return Outcome::Full;
            }
            let outcome = match link.state() {
                State::Free => {
                    let cell = self.cell(self.laps.cell(link));
                    // SAFETY: that is the link's cell, and the rest is the caller's promise.
                    unsafe { self.fill(tail, link, cell, item) }.then_some(Outcome::Moved)
                }
                State::Held if patience > 0 => {
                    patience -= 1;
                    spin_loop();
                    continue;
                }
                // SAFETY: the caller's promise.
                _ => unsafe { self.publish_spare(tail, link, item) },
            };
            match outcome {
                Some(outcome) => return outcome,
                None => losses = losses.saturating_add(1),
            }
        }
    }

    /// Tries to publish the item in the cell that is at the tail already.
    ///
    /// # Safety
    /// As for `push`, and `cell` must be the one that `free` names.
    #[inline]
    unsafe fn fill(&self, tail: Position, free: Link, cell: &Cell<T>, item: *const T) -> bool {
        let held = free.with_state(State::Held);
        if !self.replace(tail, free, held) {
            return false;
        }
        // SAFETY: this call made the link `Held`, so it owns the cell.
        unsafe { copy_into(cell, item) };
        if !self.replace(tail, held, free.with_state(State::Full)) {
            self.release_slowly(tail, held);
            return false;
        }
        self.producers.tail.set(self.laps.advance(tail, 1));
        true
    }

    /// Tries to publish the item in a spare cell, in place of `link`, which is not `Free`.
    ///
    /// # Safety
    /// As for `push`.
    unsafe fn publish_spare(&self, tail: Position, link: Link, item: *mut T) -> Option<Outcome> {
        let spare = self.take_spare()?;
        // SAFETY: this call owns the spare.
        unsafe { copy_into(self.cell(spare), item) };
        if !self.replace(
            tail,
            link,
            self.laps.with_cell(tail.home(State::Full), spare),
        ) {
            self.give_spare(spare);
            return None;
        }
        let next = self.laps.advance(tail, 1);
        self.producers.tail.set(next);
        if link.state() != State::Full {
            return Some(Outcome::Moved);
        }
        self.head.set(self.laps.lap_before(next));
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
        (self.word(tail)).store(link.with_state(State::Full).0, Relaxed);
        self.producers.tail.set(self.laps.advance(tail, 1));
        Outcome::Moved
    }
}
