//! Popping, and giving back the cell.

use super::ends::{RingPlace, Side};
use super::link::{Position, RingLink, State};
use super::{Popped, RawRing};

/// A cell whose item a pop has taken. Dropping this gives up the cell, which lets the item be read
/// straight into the place where it is returned.
pub(super) struct Taken<'a> {
    pub(super) cell: *mut u8,
    ring: &'a RawRing,
    head: RingPlace<'a>,
    reading: RingLink,
    had_conflict: bool,
}

impl Drop for Taken<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let (ring, head) = (self.ring, self.head);
        let (next, lapped) = (
            ring.laps.next(head.position),
            ring.laps.lap_after(head.position),
        );
        // Only this pop makes the link `Reading` in this lap, so the CAS fails for any other cell.
        let (reading, free) = (lapped.home(State::Reading), lapped.home(State::Free));
        if !self.had_conflict && head.word.replace(reading, free) {
            // Not before the CAS, which would wait for this line and meanwhile lose its own.
            ring.head.set_hint(next);
        } else {
            ring.finish_pop_slowly(head, self.reading, self.had_conflict);
        }
    }
}

impl RawRing {
    /// Takes the oldest item, for the caller to read. `T` says only how much to prefetch.
    #[inline(always)]
    pub(super) fn take<T>(&self) -> Result<Taken<'_>, Popped> {
        let (mut head, slot) = self.approach(&self.head);
        let full = head.position.home(State::Full);
        let mut reading = self.laps.lap_after(head.position).home(State::Reading);
        let (mut cell, mut had_conflict) = (self.slots.cell(slot), false);
        if head.word.link().0 == full.0 && {
            self.prefetch_beyond::<T>(slot);
            head.word.replace(full, reading)
        } {
            head.word.use_cell();
        } else {
            (head, reading, cell, had_conflict) = self.take_slowly(head)?;
        }
        Ok(Taken {
            cell,
            ring: self,
            head,
            reading,
            had_conflict,
        })
    }

    /// Returns the fields of a `Taken`, which is built by the caller so that it stays in registers.
    #[inline(never)]
    fn take_slowly<'a>(
        &'a self,
        hinted: RingPlace<'a>,
    ) -> Result<(RingPlace<'a>, RingLink, *mut u8, bool), Popped> {
        let (mut head, mut has_paused) = (hinted, false);
        // If forced pushes are what moves the head, a pause would only lose more items.
        let may_be_displaced = hinted.word.link().state() == State::Full;
        loop {
            let link;
            (head, link) = self.search(Side::Head, head, false);
            let reading = self.laps.next_lap(link).with_state(State::Reading);
            if link.state() == State::Full {
                if head.word.replace(link, reading) {
                    let cell = self.cell(self.laps.cell(link));
                    let may_pause = !has_paused && !may_be_displaced;
                    return Ok((
                        head,
                        reading,
                        cell,
                        may_pause && head.position != hinted.position,
                    ));
                }
            } else if link.is_closed() {
                return Err(Popped::Closed);
            } else if has_paused || !self.back_off_at_limit(Side::Head, head.position) {
                return Err(Popped::Empty);
            } else {
                has_paused = true;
            }
        }
    }

    #[inline(never)]
    fn finish_pop_slowly(&self, head: RingPlace<'_>, reading: RingLink, had_conflict: bool) {
        let next = self.laps.next(head.position);
        self.release_slowly(head, reading);
        self.head.set_hint(next);
        if had_conflict {
            self.back_off(Side::Head, Side::Head, next);
        }
    }

    /// Gives up the vacant cell of the link `held`, which the caller put there: to that link if
    /// it is still waiting for it, and otherwise to the spares.
    #[inline(never)]
    pub(super) fn release_slowly(&self, place: RingPlace<'_>, held: RingLink) {
        let cell = self.sort_cell(self.laps.cell(held), self.laps.slot(place.position));
        // The ring may have been closed meanwhile, but never opened.
        let restored = [held, held.closed()].into_iter().any(|held| {
            let free = self.laps.with_cell(held, cell).with_state(State::Free);
            place.word.replace(held, free)
        });
        if !restored {
            self.give_spare(cell);
        }
    }

    /// Trades the caller's vacant `cell` so that cells return to their own slots, and returns the
    /// one that it then owns, for the link of `slot`.
    ///
    /// Each stall and each forced push leaves a cell out of place. Without this, a ring that had
    /// run for long would take two cache misses and the slow path for every item.
    fn sort_cell(&self, mut cell: usize, slot: usize) -> usize {
        if cell != slot && cell < self.capacity() {
            let home = self.place(Position(RingLink::initial(cell).0));
            let link = home.word.link();
            let wanted = link.state() == State::Free;
            if wanted && home.word.replace(link, self.laps.with_cell(link, cell)) {
                cell = self.laps.cell(link);
            }
        }
        if cell != slot && self.exchange_spare(cell, slot) {
            return slot;
        }
        cell
    }

    /// Frees the cell at the head, whose item the caller must then move out.
    #[inline]
    pub(super) fn pop_unshared(&mut self) -> Option<*mut u8> {
        let (head, link) = self.head();
        if link.state() != State::Full {
            return None;
        }
        head.word
            .set(self.laps.next_lap(link).with_state(State::Free));
        self.head.set_hint(self.laps.next(head.position));
        Some(self.cell(self.laps.cell(link)))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::array_queue::ArrayQueue;

    #[test]
    fn cells_that_are_out_of_place_go_home() {
        const CAPACITY: usize = 100;
        let mut random = fastrand::Rng::with_seed(1);
        let ring = ArrayQueue::with_threads(CAPACITY, 8);
        let out_of_place = || {
            let link = |slot| ring.raw.link(Position(RingLink::initial(slot).0));
            (0..CAPACITY)
                .filter(|&slot| ring.raw.laps.cell(link(slot)) != slot)
                .count()
        };
        for item in 0..10 * CAPACITY {
            ring.force(&mut Some(item));
            if random.u8(..8) == 0 {
                ring.pop().unwrap();
            }
        }
        assert!(out_of_place() > CAPACITY / 2);
        while ring.pop().is_some() {}
        for item in 0..10 * CAPACITY {
            ring.offer(&mut Some(item));
            assert_eq!(ring.pop(), Some(item));
        }
        assert_eq!(out_of_place(), 0);
    }
}
