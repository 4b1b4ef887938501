//! Backing off from a rival that never lets up.
//!
//! Two threads that take turns at one end of a queue move a cache line for every item, and run
//! several times slower than one of them alone. A pause lets the rival keep the line for many items.
//! But where callers work between calls, a pause only makes one of them late. So a caller tries a
//! short pause now and then, and goes on pausing only while the end runs at full speed without it.
//!
//! A pause has a fixed length, which never depends on what another thread does during it.

use crate::sync::spin_loop;

/// The spins of a pause at each level. The last is about 6 µs where a spin takes 25 ns.
const PAUSES: [u32; 3] = [16, 64, 256];

/// A pause paid off if the rivals needed at most this many spins for each item. The longest asks
/// for less: many rivals slow each other down, and speed up only once nearly all of them pause.
const SPINS_PER_ITEM: [u32; 3] = [4, 4, 5];

/// The conflicts before the first pause. They double with each pause in vain, this many times.
const CONFLICTS_PER_TRIAL: u16 = 4;
const MOST_DOUBLINGS: u8 = 8;

/// A position this far ahead, or behind, is in another node or queue and shows no rival.
const UNRELATED: u32 = 1 << 14;

/// What one caller has seen at one end of a queue. A *position* counts that end's items, wrapping.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backoff {
    /// The position of the caller's next item, if nobody comes in between.
    expected: u32,
    /// Since the last pause.
    conflicts: u16,
    pauses_in_vain: u8,
    /// An index into `PAUSES`.
    level: u8,
}

impl Backoff {
    pub(crate) const NEW: Self = Self::from_bits(0);

    /// For callers that share one `Backoff` in an atomic, and `record` a position before they pause.
    #[inline]
    pub(crate) const fn from_bits(bits: u32) -> Self {
        Self {
            expected: 0,
            conflicts: bits as u16,
            pauses_in_vain: (bits >> 16) as u8,
            level: (bits >> 24) as u8,
        }
    }

    #[inline]
    pub(crate) fn to_bits(self) -> u32 {
        self.conflicts as u32 | (self.pauses_in_vain as u32) << 16 | (self.level as u32) << 24
    }

    /// Notes that the caller has moved `count` items from `position` on. Says whether that was a
    /// conflict: whether a rival has moved any since the caller's last.
    #[inline(always)]
    pub(crate) fn record(&mut self, position: u32, count: u32) -> bool {
        let skipped = position.wrapping_sub(self.expected);
        self.expected = position.wrapping_add(count);
        skipped != 0 && skipped < UNRELATED
    }

    /// Counts a conflict, and pauses if that is due. It then asks for the end's `position`: `None`
    /// means that the rivals are out of sight, which counts as full speed.
    #[inline]
    pub(crate) fn after_conflict(&mut self, position: impl FnOnce() -> Option<u32>) {
        if self.count_conflict() {
            self.pause(u32::MAX, position);
        }
    }

    /// The first half of `after_conflict`. Returns whether a pause is due.
    #[inline]
    pub(crate) fn count_conflict(&mut self) -> bool {
        self.conflicts += 1;
        self.level > 0 || self.conflicts >= CONFLICTS_PER_TRIAL << self.pauses_in_vain
    }

    /// The second half, for at most `longest` spins.
    #[inline]
    pub(crate) fn pause(&mut self, longest: u32, position: impl FnOnce() -> Option<u32>) {
        self.conflicts = 0;
        let spins = PAUSES[usize::from(self.level)].min(longest);
        (0..spins).for_each(|_| spin_loop());
        let paid_off = position().is_none_or(|now| {
            let moved = now.wrapping_sub(core::mem::replace(&mut self.expected, now));
            moved as i32 >= (spins / SPINS_PER_ITEM[usize::from(self.level)]) as i32
        });
        (self.level, self.pauses_in_vain) = match paid_off {
            true => ((self.level + 1).min(PAUSES.len() as u8 - 1), 0),
            false => (0, (self.pauses_in_vain + 1).min(MOST_DOUBLINGS)),
        };
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    /// The call and the spins of each pause in so many calls, all of which meet a rival. That moves
    /// an item every `spins_per_item` during a pause.
    fn pauses(calls: u32, spins_per_item: u32) -> Vec<(u32, u32)> {
        let (mut backoff, mut position, mut pauses) = (Backoff::NEW, 0, Vec::new());
        for call in 1..=calls {
            assert!(backoff.record(position + 1, 1));
            position += 2;
            let spins = PAUSES[usize::from(backoff.level)];
            backoff.after_conflict(|| {
                pauses.push((call, spins));
                position += spins / spins_per_item;
                Some(position)
            });
        }
        pauses
    }

    #[test]
    fn a_rival_that_never_lets_up_gets_the_longest_pause() {
        assert_eq!(pauses(7, 1), [(4, 16), (5, 64), (6, 256), (7, 256)]);
    }

    #[test]
    fn a_rival_with_other_work_to_do_gets_short_pauses_ever_more_seldom() {
        assert_eq!(pauses(100, 8), [(4, 16), (12, 16), (28, 16), (60, 16)]);
        assert_eq!(pauses(10_000, 8).len(), 16);
    }

    #[test]
    fn a_caller_that_is_alone_has_no_conflict() {
        let mut backoff = Backoff::NEW;
        let calls = [(0, 1), (1, 5), (6, 1), (1 << 20, 1), (7, 1)];
        assert!(calls.iter().all(|&(at, count)| !backoff.record(at, count)));
    }
}
