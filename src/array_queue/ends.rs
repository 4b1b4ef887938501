//! Finding the head and the tail from their hints, and what follows from where they are.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::RawRing;
use super::link::{Position, RingLink, State};
use super::slots::Word;
use crate::sync::{AtomicU64, MODEL};
use crate::sys::cache::prefetch_for_write;

/// Set in a hint once a call has found the ring empty there, or full. Calls may now be polling.
const POLLED: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Head,
    Tail,
}

/// What the threads at one end of the ring tell each other. It is written with plain stores, so a
/// thread that stalled can set it back.
#[derive(Default)]
pub(super) struct EndHints {
    /// This end has gone past every position before this one.
    hint: AtomicU64,
    /// Not from `sync`, since no result depends on it.
    pub(super) backoff: AtomicU32,
}

impl EndHints {
    #[inline(always)]
    fn load(&self) -> u64 {
        // Partner: `set_hint`, so the links are seen at least as far on as its caller saw them.
        // Loom cannot see this: its `SeqCst` load of a link always gives the latest `SeqCst` write.
        self.hint.load(Acquire)
    }

    #[inline]
    pub(super) fn hint(&self) -> Position {
        Position(self.load() & !POLLED)
    }

    #[inline(always)]
    pub(super) fn set_hint(&self, position: Position) {
        // Partner: `load`, whose caller must see the CAS that moved this end.
        // Loom cannot see this: its `SeqCst` load of a link always gives the latest `SeqCst` write.
        self.hint.store(position.0, Release);
    }

    /// Notes that this end cannot go past `position` for now. Returns whether that is news.
    #[inline]
    pub(super) fn mark_polled(&self, position: Position) -> bool {
        let is_news = self.load() != position.0 | POLLED;
        if is_news {
            self.set_hint(Position(position.0 | POLLED));
        }
        is_news
    }
}

/// A position, and the word in its slot.
#[derive(Clone, Copy)]
pub(super) struct RingPlace<'a> {
    pub(super) position: Position,
    pub(super) word: &'a Word,
}

impl RawRing {
    #[inline]
    pub(super) fn place(&self, position: Position) -> RingPlace<'_> {
        // SAFETY: a position's slot is below the capacity.
        let word = unsafe { &*self.slots.word(self.laps.slot(position)) };
        RingPlace { position, word }
    }

    /// The hinted place of an `end` whose link the caller means to change, and its slot.
    #[inline(always)]
    pub(super) fn approach(&self, end: &EndHints) -> (RingPlace<'_>, usize) {
        let hint = end.load();
        let position = Position(hint & !POLLED);
        let slot = self.laps.slot(position);
        // SAFETY: a position's slot is below the capacity.
        let word = unsafe { &*self.slots.word(slot) };
        // A load and then a CAS would fetch the line twice: to share it, and then to own it. But
        // calls that poll must share it, or they would keep it from the one that they wait for.
        if hint & POLLED == 0 {
            prefetch_for_write(word);
        }
        (RingPlace { position, word }, slot)
    }

    #[inline]
    pub(super) fn link(&self, position: Position) -> RingLink {
        self.place(position).word.link()
    }

    #[inline]
    pub(super) fn end(&self, side: Side) -> &EndHints {
        match side {
            Side::Head => &self.head,
            Side::Tail => &self.tail,
        }
    }

    /// The first position that has not been taken, and its link, which is in the same lap.
    #[inline]
    pub(super) fn head(&self) -> (RingPlace<'_>, RingLink) {
        self.find(Side::Head)
    }

    /// The first position that has not been published, and its link. If that is `Full`, it is from
    /// the lap before, and the ring is full.
    #[inline]
    pub(super) fn tail(&self) -> (RingPlace<'_>, RingLink) {
        self.find(Side::Tail)
    }

    #[inline]
    fn find(&self, side: Side) -> (RingPlace<'_>, RingLink) {
        let hinted = self.place(self.end(side).hint());
        let (place, link) = self.search(side, hinted, false);
        if place.position != hinted.position {
            self.end(side).set_hint(place.position);
        }
        (place, link)
    }

    /// If that end has gone past `position`, whose link is `link`, the last position in the same
    /// slot that it has gone past.
    #[inline]
    fn passed(&self, side: Side, position: Position, link: RingLink) -> Option<Position> {
        let mut last = self.laps.in_lap_of(link, position);
        if side == Side::Head || link.state() != State::Full {
            last = self.laps.lap_before(last);
        }
        (last != self.laps.lap_before(position)).then_some(last)
    }

    /// Finds an end, which is not before `from`. A caller that will change the link asks `to_own`
    /// each cache line on the way.
    #[inline]
    pub(super) fn search<'a>(
        &'a self,
        side: Side,
        from: RingPlace<'a>,
        to_own: bool,
    ) -> (RingPlace<'a>, RingLink) {
        let link = from.word.link();
        match self.passed(side, from.position, link) {
            None => (from, link),
            Some(behind) => self.search_beyond(side, behind, to_own),
        }
    }

    #[inline(never)]
    fn search_beyond(
        &self,
        side: Side,
        mut behind: Position,
        to_own: bool,
    ) -> (RingPlace<'_>, RingLink) {
        // The end is usually a few steps on. After those, gallop, so that a hint from long ago
        // costs a number of loads that is logarithmic in the capacity.
        let mut single_steps: u32 = if MODEL { 0 } else { 8 };
        loop {
            let place = self.place(self.laps.next(behind));
            if to_own {
                prefetch_for_write(place.word);
            }
            let link = place.word.link();
            let Some(last) = self.passed(side, place.position, link) else {
                return (place, link);
            };
            (behind, single_steps) = (last, single_steps.saturating_sub(1));
            let mut steps = 2;
            while single_steps == 0 && steps < self.capacity() {
                let probe = self.laps.advance(behind, steps);
                let Some(further) = self.passed(side, probe, self.link(probe)) else {
                    break;
                };
                (behind, steps) = (further, steps * 2);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        loop {
            let ((tail, _), (head, _)) = (self.tail(), self.head());
            // If the tail has not moved, this was the length when the head was found.
            if (self.passed(Side::Tail, tail.position, tail.word.link())).is_none() {
                return self.laps.distance(head.position, tail.position);
            }
        }
    }

    /// How many items have left the ring, wrapping. It also starts again from 0 when the laps wrap.
    pub(crate) fn popped(&self) -> usize {
        self.laps.ordinal(self.head().0.position) as usize
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.head().1.state() != State::Full
    }

    /// Whether a pop would get any answer but "empty".
    pub(crate) fn can_pop(&self) -> bool {
        let (_, link) = self.head();
        link.state() == State::Full || link.is_closed()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.tail().1.state() == State::Full
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::array_queue::ArrayQueue;

    #[test]
    fn the_ends_are_found_from_any_older_hint() {
        for (capacity, len) in [(1, 0), (1, 1), (3, 2), (37, 0), (37, 20), (37, 37)] {
            let ring = ArrayQueue::with_threads(capacity, 1);
            let position =
                |number| (0..number).fold(Position(0), |it, _| ring.raw.laps.advance(it, 1));
            (0..len).for_each(|item| _ = ring.offer(&mut Some(item)));
            for popped in 0..3 * capacity {
                for age in 0..=popped + len {
                    ring.raw.head.set_hint(position(popped.saturating_sub(age)));
                    ring.raw.tail.set_hint(position(popped + len - age));
                    assert_eq!((ring.len(), ring.raw.popped()), (len, popped));
                }
                ring.force(&mut Some(popped));
                if len < capacity {
                    ring.pop().unwrap();
                }
            }
        }
    }
}
