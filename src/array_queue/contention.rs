//! Pauses and prefetches. They change no result, and every pause ends whatever other threads do.
//!
//! A call has a *conflict* if a rival has moved its end, or if it is the first to find the ring empty
//! or full at a position: then the two ends are in one cache line. No thread has state of its own
//! here, so the calls at one end share a [`Backoff`]. Racing updates only move its next pause.

use core::sync::atomic::Ordering::Relaxed;

use super::RawRing;
use super::ends::Side;
use super::link::Position;
use crate::backoff::Backoff;
use crate::sync::MODEL;
use crate::sys::cache::prefetch_for_write;

pub(super) const LINE: usize = 64;

/// In a smaller ring, nobody can get far enough ahead to be worth a pause.
const SMALLEST_TO_PAUSE: usize = if MODEL { 1 } else { 4 };

/// How far ahead of an end its slots are fetched, and how much of one large item.
const PREFETCH_DISTANCE: usize = 4 * LINE;
const PREFETCH_LIMIT: usize = 16 * LINE;

/// The two ends of a small ring are never far apart, and must not fetch each other's lines.
#[inline]
pub(super) fn lookahead(capacity: usize, item_size: usize) -> usize {
    (PREFETCH_DISTANCE.div_ceil(item_size + 8)).min(capacity.div_ceil(8))
}

impl RawRing {
    /// Counts a conflict at the caller's `own` end. If a pause is due, it lets the `rival` end get
    /// ahead of the position `from`, and returns true.
    #[inline]
    pub(super) fn back_off(&self, own: Side, rival: Side, from: Position) -> bool {
        if self.capacity() < SMALLEST_TO_PAUSE {
            return false;
        }
        let shared = &self.end(own).backoff;
        let mut backoff = Backoff::from_bits(shared.load(Relaxed));
        let is_due = backoff.count_conflict();
        if is_due {
            // Or the rival would pause at the same time, and both in vain.
            shared.store(Backoff::NEW.to_bits(), Relaxed);
            backoff = self.pause(backoff, rival, from);
        }
        shared.store(backoff.to_bits(), Relaxed);
        is_due
    }

    /// The same, for a call that finds the ring empty at the head's `position`, or full at the tail's.
    #[inline]
    pub(super) fn back_off_at_limit(&self, own: Side, position: Position) -> bool {
        let (rival, from) = match own {
            Side::Head => (Side::Tail, position),
            Side::Tail => (Side::Head, self.laps.lap_before(position)),
        };
        self.end(own).mark_polled(position) && self.back_off(own, rival, from)
    }

    #[cold]
    #[inline(never)]
    fn pause(&self, mut backoff: Backoff, rival: Side, from: Position) -> Backoff {
        let (capacity, size) = (self.capacity() as u64, self.slots.item.size() as u64);
        // A large item takes as long as several small ones, and counts as so many.
        let weight = 1 + size / (4 * LINE as u64);
        let items = |position| self.laps.ordinal(position).wrapping_mul(weight) as u32;
        // The rival stops once it has gone round the ring. At full speed it copies about two cache
        // lines in a spin, and the rest of a call costs as much as 24 bytes.
        let lap = capacity * (size + 24) / (2 * LINE as u64);
        let longest = u32::try_from(lap.max(capacity.min(16))).unwrap_or(u32::MAX);
        backoff.record(items(from), 0);
        backoff.pause(longest, || Some(items(self.end(rival).hint())));
        backoff
    }

    /// Starts to fetch a slot that an end, now at `slot`, will soon reach. Otherwise each CAS
    /// would wait for its own cache miss, one after another.
    #[inline(always)]
    pub(super) fn prefetch_beyond<T>(&self, slot: usize) {
        let slot = slot + self.lookahead;
        if slot < self.laps.capacity {
            prefetch_for_write(self.slots.word(slot));
            if const { size_of::<T>() >= LINE } {
                for line in 1..=size_of::<T>().min(PREFETCH_LIMIT) / LINE {
                    prefetch_for_write(self.slots.cell(slot).wrapping_add(line * LINE - 1));
                }
            }
        }
    }
}
