//! Popping, and giving back the cell.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::Ring;
use super::link::{Link, Position, State};

/// The result of a pop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Popped {
    Done,
    Empty,
    /// Empty for good.
    Closed,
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

    /// Gives the oldest item up to `read`, which moves it out and does not panic.
    #[inline]
    pub(super) fn take<R>(
        &self,
        read: impl FnOnce(*const T) -> R,
        refuse: impl FnOnce(Popped) -> R,
    ) -> R {
        let head = self.head.get();
        let full = head.home(State::Full);
        let found = self.link(head) == full;
        let (head, held, cell) = if found && self.claim(head, full) {
            // SAFETY: a position's slot is below the capacity.
            let cell = unsafe { self.slots.cell(self.laps.slot(head)) };
            (head, self.laps.taken(full), cell)
        } else {
            match self.claim_slowly(found.into()) {
                Ok((head, held)) => (head, held, self.cell(self.laps.cell(held))),
                Err(reason) => return refuse(reason),
            }
        };
        let result = cell.with(|cell| read(cell.cast()));
        let at_home = self.laps.cell(held) == self.laps.slot(head);
        if !(at_home && self.replace(head, held, held.with_state(State::Free))) {
            self.release_slowly(head, held);
        }
        result
    }

    #[inline]
    fn claim(&self, head: Position, full: Link) -> bool {
        let claimed = self.replace(head, full, self.laps.taken(full));
        if claimed {
            self.head.set(self.laps.advance(head, 1));
        }
        claimed
    }

    /// Takes the oldest position. Returns it, and the link that the caller now holds there.
    #[inline(never)]
    fn claim_slowly(&self, mut losses: u32) -> Result<(Position, Link), Popped> {
        loop {
            self.back_off(losses);
            let (head, link) = self.head();
            match link.state() {
                State::Full if self.claim(head, link) => return Ok((head, self.laps.taken(link))),
                State::Full => losses = losses.saturating_add(1),
                _ if link.is_closed() => return Err(Popped::Closed),
                _ => return Err(Popped::Empty),
            }
        }
    }

    /// Gives up the vacant cell of a link that the caller made `held`: to that link if it is still
    /// waiting for it, and otherwise to the spares.
    #[cold]
    #[inline(never)]
    pub(super) fn release_slowly(&self, position: Position, held: Link) {
        let cell = self.sort_cell(self.laps.cell(held), self.laps.slot(position));
        // The ring may have been closed meanwhile, but never opened.
        let restored = [held, held.closed()].into_iter().any(|held| {
            let free = self.laps.with_cell(held, cell).with_state(State::Free);
            self.replace(position, held, free)
        });
        if !restored {
            self.give_spare(cell);
        }
    }

    /// Trades the caller's vacant `cell` so that cells return to their own slots, and returns the
    /// one that it then owns, for the link of `slot`.
    ///
    /// Each stall and each forced push leaves a cell out of place. Without this, a ring that had run
    /// for long would take two cache misses and the slow path for every item.
    fn sort_cell(&self, mut cell: usize, slot: usize) -> usize {
        if cell != slot && cell < self.capacity() {
            let home = Position(Link::initial(cell).0);
            let link = self.link(home);
            let wanted = link.state() == State::Free;
            if wanted && self.replace(home, link, self.laps.with_cell(link, cell)) {
                cell = self.laps.cell(link);
            }
        }
        if cell != slot && self.exchange_spare(cell, slot) {
            return slot;
        }
        cell
    }

    /// Like `take`, with no locked instruction. Here `read` may panic.
    #[inline]
    pub(super) fn take_alone<R>(&mut self, read: impl FnOnce(*mut T) -> R) -> Option<R> {
        let (head, link) = self.head();
        if link.state() != State::Full {
            return None;
        }
        let free = self.laps.taken(link).with_state(State::Free);
        self.word(head).store(free.0, Relaxed);
        self.head.set(self.laps.advance(head, 1));
        Some((self.cell(self.laps.cell(link))).with_mut(|cell| read(cell.cast())))
    }
}
