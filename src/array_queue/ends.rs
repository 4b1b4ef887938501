//! Finding the head and the tail from their hints, and what follows from where they are.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::Ring;
use super::contention::Quiet;
use super::link::{Laps, Link, Position, State};
use crate::sync::AtomicU64;

/// What the threads at one end of the ring tell each other. It is written with plain stores, so a
/// thread that stalled can set it back.
pub(super) struct End {
    /// This end has gone past every position before this one.
    hint: AtomicU64,
    pub(super) quiet: Quiet,
}

impl End {
    #[inline]
    pub(super) fn new(laps: Laps) -> Self {
        Self {
            hint: AtomicU64::new(0),
            quiet: Quiet::new(laps),
        }
    }

    #[inline]
    pub(super) fn hint(&self) -> Position {
        // Pairs with `set_hint`: the links are seen at least as far on as its caller saw them.
        // Loom cannot see this: its `SeqCst` load of a link always gives the latest `SeqCst` write.
        Position(self.hint.load(Acquire))
    }

    #[inline]
    pub(super) fn set_hint(&self, position: Position) {
        // Pairs with `hint`, whose caller must see the CAS that moved this end.
        // Loom cannot see this: its `SeqCst` load of a link always gives the latest `SeqCst` write.
        self.hint.store(position.0, Release);
    }
}

/// A position, and the link in its slot.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) position: Position,
    word: &'a AtomicU64,
}

impl Place<'_> {
    #[inline]
    pub(super) fn link(self) -> Link {
        // Pairs with the CAS in `replace`. A caller that has just announced itself with a `SeqCst`
        // write either sees that CAS here, or is seen by the thread that made it.
        Link(self.word.load(SeqCst))
    }

    /// Changes the link, if it is still `old`.
    #[inline]
    pub(super) fn replace(self, old: Link, new: Link) -> bool {
        // Pairs with itself, to hand a cell from each owner to the next. It is `SeqCst` for the
        // sake of callers that then look for waiters: see `link`.
        (self.word.compare_exchange(old.0, new.0, SeqCst, Relaxed)).is_ok()
    }

    /// Changes the link of a ring that is not shared.
    #[inline]
    pub(super) fn set(self, link: Link) {
        self.word.store(link.0, Relaxed);
    }
}

impl<T> Ring<T> {
    #[inline]
    pub(super) fn place(&self, position: Position) -> Place<'_> {
        // SAFETY: a position's slot is below the capacity.
        let word = unsafe { self.slots.word(self.laps.slot(position)) };
        Place { position, word }
    }

    #[inline]
    pub(super) fn link(&self, position: Position) -> Link {
        self.place(position).link()
    }

    /// The first position that has not been taken, and its link, which is in the same lap.
    #[inline]
    pub(super) fn head(&self) -> (Position, Link) {
        self.find(&self.head, |position, link| {
            let last_taken = self.laps.lap_before(self.laps.in_lap_of(link, position));
            (!self.laps.in_same_lap(link, position)).then_some(last_taken)
        })
    }

    /// The first position that has not been published, and its link. If that is `Full`, it is from
    /// the lap before, and the ring is full.
    #[inline]
    pub(super) fn tail(&self) -> (Position, Link) {
        self.find(&self.producers.tail, |position, link| {
            let last = self.last_published(position, link);
            (last != self.laps.lap_before(position)).then_some(last)
        })
    }

    /// The latest position to be published in the slot of `position`, whose link is `link`.
    #[inline]
    fn last_published(&self, position: Position, link: Link) -> Position {
        let current = self.laps.in_lap_of(link, position);
        match link.state() {
            State::Full => current,
            _ => self.laps.lap_before(current),
        }
    }

    /// Finds an end. If that end has gone past a position, `passed` gives the last position in the
    /// same slot that it has gone past.
    #[inline]
    fn find(
        &self,
        end: &End,
        passed: impl Fn(Position, Link) -> Option<Position>,
    ) -> (Position, Link) {
        let hinted = end.hint();
        let mut position = hinted;
        loop {
            let link = self.link(position);
            let Some(mut behind) = passed(position, link) else {
                if position != hinted {
                    end.set_hint(position);
                }
                return (position, link);
            };
            // A hint is usually one step behind, if at all. After that, gallop, so that one from
            // long ago costs a number of loads that is logarithmic in the capacity.
            let mut steps = 2;
            while position != hinted && steps < self.capacity() {
                let probe = self.laps.advance(behind, steps);
                let Some(further) = passed(probe, self.link(probe)) else {
                    break;
                };
                (behind, steps) = (further, steps * 2);
            }
            position = self.laps.advance(behind, 1);
        }
    }

    pub(crate) fn len(&self) -> usize {
        loop {
            let (tail, _) = self.tail();
            let (head, _) = self.head();
            // If the tail has not moved, this was the length when the head was found.
            if self.last_published(tail, self.link(tail)) == self.laps.lap_before(tail) {
                return self.laps.distance(head, tail);
            }
        }
    }

    /// How many items have left the ring. It starts again from 0 when the laps wrap.
    #[inline]
    pub(crate) fn popped(&self) -> u64 {
        self.laps.ordinal(self.head().0)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head().1.state() != State::Full
    }

    /// Whether a pop would get any answer but "empty".
    #[inline]
    pub(crate) fn can_pop(&self) -> bool {
        let (_, link) = self.head();
        link.state() == State::Full || link.is_closed()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.tail().1.state() == State::Full
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_ends_are_found_from_any_older_hint() {
        for (capacity, len) in [(1, 0), (1, 1), (3, 2), (37, 0), (37, 20), (37, 37)] {
            let ring = Ring::new(capacity, 1);
            let position = |number| (0..number).fold(Position(0), |it, _| ring.laps.advance(it, 1));
            (0..len).for_each(|item| _ = ring.offer(&mut Some(item)));
            for popped in 0..3 * capacity {
                for age in 0..=popped + len {
                    ring.head.set_hint(position(popped.saturating_sub(age)));
                    ring.producers.tail.set_hint(position(popped + len - age));
                    assert_eq!((ring.len(), ring.popped()), (len, popped as u64));
                }
                ring.force(&mut Some(popped));
                if len < capacity {
                    ring.pop().unwrap();
                }
            }
        }
    }
}
