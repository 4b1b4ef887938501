//! Pushing.
//!
//! The item is lent by pointer, and copied into a cell for each attempt. It changes owner only with
//! the CAS that publishes it, so a failed attempt has nothing to take back.

use core::{mem, ptr};

use super::contention::LINE;
use super::ends::{RingPlace, Side};
use super::link::{RingLink, State};
use super::spares::Spare;
use super::{Pushed, RawRing};
use crate::sync::{MODEL, spin_loop};

/// What a push may do about a lack of room.
pub(super) enum Mode<'a> {
    Ordinary,
    /// It may use reserved room.
    Reserved,
    /// It may displace the oldest item. It then writes that in place of its own, and sets the flag.
    Forced(&'a mut bool),
}

/// How long a push has found no cell in the tail's link.
#[derive(Default)]
struct Wait {
    link: RingLink,
    /// What the last scan of the spares gave.
    scan: u64,
    spins: usize,
}

/// Enough spins for a thread that is running to finish a small copy. A large one gets one more for
/// each cache line. A push waits so long before it takes a spare, and 16 times that to allocate one.
const SPINS_FOR_A_COPY: usize = if MODEL { 0 } else { 16 };

impl RawRing {
    /// Pushes a copy of `item`.
    ///
    /// # Safety
    /// `T` must be the type of the ring's items. After `Done` the caller must forget `item`, unless
    /// another has been put in its place.
    #[inline(always)]
    pub(super) unsafe fn push<T>(&self, mut mode: Mode<'_>, item: &mut T) -> Pushed {
        let (tail, slot) = self.approach(&self.tail);
        let free = tail.position.home(State::Free);
        let link = tail.word.link();
        if link.0 == free.0 && self.reserved() == 0 {
            self.prefetch_beyond::<T>(slot);
            let writing = tail.position.home(State::Writing);
            if tail.word.replace(free, writing) {
                tail.word.use_cell();
                // SAFETY: this call made the link `Writing`, so it owns the cell.
                unsafe { ptr::write(self.slots.cell(slot) as *mut T, ptr::read(item)) };
                if self.publish(tail, writing, tail.position.home(State::Full)) {
                    return Pushed::Done;
                }
                self.release_slowly(tail, writing);
            }
        }
        let item = item as *mut T as *mut u8;
        if let Mode::Forced(displaced) = &mut mode {
            let oldest = self.laps.lap_before(tail.position).home(State::Full);
            let is_full = link == self.laps.with_cell(oldest, self.laps.cell(link));
            // SAFETY: the caller's promise.
            let displace =
                |spare| unsafe { self.publish_spare(tail, link, spare, item, size_of::<T>()) };
            if is_full && self.take_spare(true).is_ok_and(displace) {
                **displaced = true;
                return Pushed::Done;
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.push_slowly(mode, tail, item) }
    }

    /// Tries to change the link at the tail from `old` to `full`.
    #[inline(always)]
    fn publish(&self, tail: RingPlace<'_>, old: RingLink, full: RingLink) -> bool {
        let next = self.laps.next(tail.position);
        let published = tail.word.replace(old, full);
        if published {
            self.tail.set_hint(next);
        }
        published
    }

    /// Between loading a link and changing it, this touches no other line that is often written.
    /// Waiting for one would give a rival the time to take the link's line away.
    ///
    /// # Safety
    /// As for `push`.
    #[inline(never)]
    unsafe fn push_slowly<'a>(
        &'a self,
        mode: Mode<'_>,
        hinted: RingPlace<'a>,
        item: *mut u8,
    ) -> Pushed {
        let (mut tail, mut has_paused, mut wait) = (hinted, false, Wait::default());
        let size = self.slots.item.size();
        let replaced = loop {
            let link;
            (tail, link) = self.search(Side::Tail, tail, true);
            if link.is_closed() {
                return Pushed::Closed;
            }
            if !self.admits(&mode, tail, link) {
                let is_full = link.state() == State::Full;
                if has_paused || !is_full || !self.back_off_at_limit(Side::Tail, tail.position) {
                    return Pushed::Full;
                }
                has_paused = true;
            } else if link.state() == State::Free {
                // SAFETY: the caller's promise.
                if unsafe { self.fill(tail, link, item, size) } {
                    break State::Free;
                }
            } else if let Some(spare) = self.spare_or_spin(&mut wait, link, size) {
                // SAFETY: the caller's promise.
                if unsafe { self.publish_spare(tail, link, spare, item, size) } {
                    break link.state();
                }
            }
        };
        if let (State::Full, Mode::Forced(displaced)) = (replaced, mode) {
            *displaced = true;
        } else if tail.position != hinted.position && !has_paused {
            self.back_off(Side::Tail, Side::Tail, self.laps.next(tail.position));
        }
        Pushed::Done
    }

    /// Whether there is room for this kind of push, at a tail that is open.
    #[inline]
    fn admits(&self, mode: &Mode<'_>, tail: RingPlace<'_>, link: RingLink) -> bool {
        match (link.state(), mode) {
            (State::Full, mode) => matches!(mode, Mode::Forced(_)),
            (_, Mode::Reserved) => true,
            _ => match self.reserved() {
                0 => true,
                reserved => self.has_room_beyond(tail.position, reserved),
            },
        }
    }

    /// One step of a push that finds no free cell in the tail's `link`.
    #[inline]
    fn spare_or_spin(&self, wait: &mut Wait, link: RingLink, size: usize) -> Option<Spare<'_>> {
        if mem::replace(&mut wait.link, link) != link {
            (wait.scan, wait.spins) = (0, 0);
        }
        let copy = SPINS_FOR_A_COPY + size / LINE;
        if !matches!(link.state(), State::Writing | State::Reading) || wait.spins >= copy {
            let scan = match self.take_spare(link.state() == State::Full) {
                Ok(spare) => return Some(spare),
                Err(scan) => scan,
            };
            // The link was loaded between two scans that were alike. So at that moment it had no
            // cell to give, and other calls held every spare.
            if mem::replace(&mut wait.scan, scan) == scan && wait.spins >= 16 * copy {
                self.add_spare();
            }
        }
        wait.spins = wait.spins.saturating_add(1);
        spin_loop();
        None
    }

    /// Tries to publish the item in the cell that is at the tail already.
    ///
    /// # Safety
    /// As for `push`.
    #[inline]
    unsafe fn fill(
        &self,
        tail: RingPlace<'_>,
        free: RingLink,
        item: *const u8,
        size: usize,
    ) -> bool {
        let writing = free.with_state(State::Writing);
        if !tail.word.replace(free, writing) {
            return false;
        }
        // SAFETY: this call made the link `Writing`, so it owns the cell.
        unsafe { ptr::copy_nonoverlapping(item, self.cell(self.laps.cell(free)), size) };
        let published = self.publish(tail, writing, free.with_state(State::Full));
        if !published {
            self.release_slowly(tail, writing);
        }
        published
    }

    /// Tries to publish the item in `spare`, in place of `link`, which is not `Free`. If that is
    /// `Full`, its item is written in place of the caller's.
    ///
    /// # Safety
    /// As for `push`.
    #[inline(always)]
    unsafe fn publish_spare(
        &self,
        tail: RingPlace<'_>,
        link: RingLink,
        spare: Spare<'_>,
        item: *mut u8,
        size: usize,
    ) -> bool {
        let cell = spare.cell;
        // SAFETY: this call owns the spare.
        unsafe { ptr::copy_nonoverlapping(item, self.cell(cell), size) };
        let full = self.laps.with_cell(tail.position.home(State::Full), cell);
        if !self.publish(tail, link, full) {
            self.return_spare(spare, cell);
            return false;
        }
        if link.state() == State::Full {
            let oldest = self.laps.cell(link);
            let head = self.laps.lap_before(self.laps.next(tail.position));
            self.head.set_hint(head);
            // SAFETY: the CAS took that cell from its link, with the item in it.
            unsafe { ptr::copy_nonoverlapping(self.cell(oldest), item, size) };
            self.return_spare(spare, oldest);
            // A consumer that uses the pause saves items from being displaced.
            self.back_off(Side::Tail, Side::Head, head);
        }
        true
    }

    /// Publishes the cell at the tail, which the caller must then write.
    #[inline]
    pub(super) fn push_unshared(&mut self) -> Option<*mut u8> {
        let (tail, link) = self.tail();
        if link.state() != State::Free {
            return None;
        }
        tail.word.set(link.with_state(State::Full));
        self.tail.set_hint(self.laps.next(tail.position));
        Some(self.cell(self.laps.cell(link)))
    }
}
