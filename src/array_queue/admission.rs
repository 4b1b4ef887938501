//! Which pushes are let in: closing the ring, and reserving room in it.
//!
//! Room is reserved by raising a count. An ordinary push finds the tail, then reads the count, and
//! goes ahead only if there is more room than that. One push may still be under way with an older
//! count, and only at the present tail, since a push at the next position reads the count after
//! this one is published. If that push would take the room, the reserver makes the link `Bare`,
//! with a new version, and so the push's CAS fails. Versions wrap at 2^17: a push that sleeps through
//! exactly that many reservations takes the room, and the selected send then waits as any other.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::ends::RingPlace;
use super::link::{Position, RingLink, State};
use super::{RawRing, Reserved};

impl RawRing {
    /// Refuses every later push. Returns whether the ring was open until now.
    pub(crate) fn close(&self) -> bool {
        loop {
            let (tail, link) = self.tail();
            if link.is_closed() || tail.word.replace(link, link.closed()) {
                return !link.is_closed();
            }
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.tail().1.is_closed()
    }

    /// Whether an ordinary push would get any answer but "full".
    pub(crate) fn has_room(&self) -> bool {
        let (tail, link) = self.tail();
        link.is_closed() || self.has_room_beyond(tail.position, self.reserved())
    }

    /// Whether its items and reservations together are more than its capacity.
    pub(super) fn is_overcommitted(&self) -> bool {
        let (tail, link) = self.tail();
        let lacks_room = |others| !self.has_room_beyond(tail.position, others);
        !link.is_closed() && self.reserved().checked_sub(1).is_some_and(lacks_room)
    }

    #[inline(always)]
    pub(super) fn reserved(&self) -> usize {
        // Partner: the increment in `reserve`. A push either sees it, or has read its link before
        // the reserver does. And the decrement, as for `Word::link` and a CAS.
        // Loom cannot see this: the fence that stands for the link's `SeqCst` load comes before it.
        self.reserved.load(SeqCst)
    }

    /// Whether more than `reserved` slots are empty, from `tail` on.
    pub(super) fn has_room_beyond(&self, tail: Position, reserved: usize) -> bool {
        reserved < self.capacity() && {
            let position = self.laps.advance(tail, reserved);
            !(self.laps).in_same_lap(self.link(position), self.laps.lap_before(position))
        }
    }

    /// Sets room aside for one [`offer_reserved`](super::ArrayQueue::offer_reserved).
    pub(crate) fn reserve(&self) -> Reserved {
        let count = &self.reserved;
        let earlier = loop {
            let (tail, link) = self.tail();
            if link.is_closed() {
                return Reserved::Closed;
            }
            let earlier = self.reserved();
            if !self.has_room_beyond(tail.position, earlier) {
                return Reserved::Full;
            }
            // Partner: the load in `reserved`.
            if (count.compare_exchange(earlier, earlier + 1, SeqCst, Relaxed)).is_ok() {
                break earlier;
            }
        };
        if self.secure_room(earlier) {
            return Reserved::Done;
        }
        self.cancel_reservation();
        Reserved::Withdrawn
    }

    /// Whether there is room beyond the `earlier` reservations that no push under way can take.
    fn secure_room(&self, earlier: usize) -> bool {
        loop {
            let (tail, link) = self.tail();
            if link.is_closed() || link.state() == State::Full {
                return false;
            }
            if !self.has_room_beyond(tail.position, earlier) {
                return false;
            }
            // The link is checked again, since room that is counted from an old tail is too much.
            if self.has_room_beyond(tail.position, earlier + 1) && tail.word.link() == link {
                return true;
            }
            if self.make_bare(tail, link) {
                return true;
            }
        }
    }

    fn make_bare(&self, tail: RingPlace<'_>, link: RingLink) -> bool {
        let cell = self.laps.cell(link);
        let version = match link.state() {
            State::Bare => cell.wrapping_add(1),
            _ => 0,
        };
        let bare = self.laps.with_cell(link, version).with_state(State::Bare);
        let replaced = tail.word.replace(link, bare);
        if replaced && link.state() == State::Free {
            self.give_spare(cell);
        }
        replaced
    }

    pub(crate) fn cancel_reservation(&self) {
        // Partner: the load in `reserved`. A push that waits for this room sees it, or is seen.
        self.reserved.fetch_sub(1, SeqCst);
    }
}
