//! Popping, and giving back the cell.

use core::ptr;

use super::Ring;
use super::contention::Meeting;
use super::ends::Place;
use super::link::{Link, Position, State};

/// The result of a pop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Popped {
    Done,
    Empty,
    /// Empty for good.
    Closed,
}

/// A position that a pop has taken. Dropping it gives up the cell, which lets the item be read
/// straight into the place where it is returned.
struct Taken<'a, T> {
    ring: &'a Ring<T>,
    place: Place<'a>,
    reading: Link,
    at_home: bool,
}

impl<T> Drop for Taken<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let free = self.reading.with_state(State::Free);
        if !(self.at_home && self.place.replace(self.reading, free)) {
            self.ring.release_slowly(self.place, self.reading);
        }
    }
}

impl<T> Ring<T> {
    /// The oldest item. The error is never `Done`.
    #[inline]
    pub(crate) fn pop(&self) -> Result<T, Popped> {
        // SAFETY: `take` gives the item up.
        self.take(|item| Ok(unsafe { item.read() }), Err)
    }

    /// Like `pop`, into `received`, which is `None`.
    #[inline]
    pub(crate) fn pop_into(&self, received: &mut Option<T>) -> Popped {
        debug_assert!(received.is_none());
        let read = |item: *const T| {
            // SAFETY: `take` gives the item up, and a reference is valid for writes.
            unsafe { ptr::write(received, Some(item.read())) };
            Popped::Done
        };
        self.take(read, |reason| reason)
    }

    /// Gives the oldest item up to `read`, which moves it out.
    #[inline]
    pub(super) fn take<R>(
        &self,
        read: impl FnOnce(*const T) -> R,
        refuse: impl FnOnce(Popped) -> R,
    ) -> R {
        let head = self.place(self.head.hint());
        let full = head.position.home(State::Full);
        // SAFETY: a position's slot is below the capacity.
        let cell = unsafe { self.slots.cell(self.laps.slot(head.position)) };
        let reading = self.laps.taken(full);
        let link = head.link();
        let (place, reading, cell, at_home) = if link == full && self.claim(head, full) {
            (head, reading, cell, true)
        } else if link == head.position.home(State::Free)
            && !self.may_pause(Meeting::PopMetPush, head.position)
        {
            return refuse(Popped::Empty);
        } else {
            let (head, reading) = match self.claim_slowly() {
                Ok(claimed) => claimed,
                Err(reason) => return refuse(reason),
            };
            let cell = self.laps.cell(reading);
            let at_home = cell == self.laps.slot(head);
            (self.place(head), reading, self.cell(cell), at_home)
        };
        let _taken = Taken {
            ring: self,
            place,
            reading,
            at_home,
        };
        cell.with(|cell| read(cell.cast()))
    }

    /// Tries to take the position at the head.
    #[inline]
    fn claim(&self, head: Place<'_>, full: Link) -> bool {
        let next = self.laps.advance(head.position, 1);
        self.prefetch_beyond(head.position);
        let claimed = head.replace(full, self.laps.taken(full));
        if claimed {
            self.head.set_hint(next);
        } else {
            self.stand_back(Meeting::PopMetPop, head.position);
        }
        claimed
    }

    /// Takes the oldest position. Returns it, and the link that the caller has put there.
    #[inline(never)]
    fn claim_slowly(&self) -> Result<(Position, Link), Popped> {
        let mut may_pause = true;
        loop {
            let (head, link) = self.head();
            match link.state() {
                State::Full if self.claim(self.place(head), link) => {
                    return Ok((head, self.laps.taken(link)));
                }
                State::Full => {}
                _ if link.is_closed() => return Err(Popped::Closed),
                _ if may_pause && self.stand_back(Meeting::PopMetPush, head) => may_pause = false,
                _ => return Err(Popped::Empty),
            }
        }
    }

    /// Gives up the vacant cell of the link `held`, which the caller put there: to that link if
    /// it is still waiting for it, and otherwise to the spares.
    #[cold]
    #[inline(never)]
    pub(super) fn release_slowly(&self, place: Place<'_>, held: Link) {
        let cell = self.sort_cell(self.laps.cell(held), self.laps.slot(place.position));
        // The ring may have been closed meanwhile, but never opened.
        let restored = [held, held.closed()].into_iter().any(|held| {
            let free = self.laps.with_cell(held, cell).with_state(State::Free);
            place.replace(held, free)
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
            let home = self.place(Position(Link::initial(cell).0));
            let link = home.link();
            let wanted = link.state() == State::Free;
            if wanted && home.replace(link, self.laps.with_cell(link, cell)) {
                cell = self.laps.cell(link);
            }
        }
        if cell != slot && self.exchange_spare(cell, slot) {
            return slot;
        }
        cell
    }

    /// Like `take`, with no locked instruction.
    #[inline]
    pub(super) fn take_alone<R>(&mut self, read: impl FnOnce(*mut T) -> R) -> Option<R> {
        let (head, link) = self.head();
        if link.state() != State::Full {
            return None;
        }
        let free = self.laps.taken(link).with_state(State::Free);
        self.place(head).set(free);
        self.head.set_hint(self.laps.advance(head, 1));
        Some((self.cell(self.laps.cell(link))).with_mut(|cell| read(cell.cast())))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn cells_that_are_out_of_place_go_home() {
        const CAPACITY: usize = 100;
        let mut random = fastrand::Rng::with_seed(1);
        let ring = Ring::new(CAPACITY, 8);
        let out_of_place = || {
            let link = |slot| ring.link(Position(Link::initial(slot).0));
            (0..CAPACITY)
                .filter(|&slot| ring.laps.cell(link(slot)) != slot)
                .count()
        };
        for item in 0..10 * CAPACITY {
            ring.force(&mut Some(item));
            if random.u8(..8) == 0 {
                ring.pop().unwrap();
            }
        }
        assert!(out_of_place() > CAPACITY / 2);
        while ring.pop().is_ok() {}
        for item in 0..10 * CAPACITY {
            ring.offer(&mut Some(item));
            assert_eq!(ring.pop(), Ok(item));
        }
        assert_eq!(out_of_place(), 0);
    }
}
