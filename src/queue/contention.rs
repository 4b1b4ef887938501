//! Backing off from a rival that never lets up.
//!
//! Two threads that take turns at one end of a queue move a cache line for every item, and run
//! several times slower than one of them alone. A pause lets the winner keep the line for many
//! items. But most lost races are chance, and a pause would only make that call late. So the pause
//! grows only while losses come close together and the rival makes good use of it.

use std::num::NonZeroU16;

use crate::sync::spin_loop;

/// The spins at each level. A pause never depends on what another thread does during it.
const PAUSES: [usize; 3] = [0, 32, 256];

/// The level falls by one for each so many items that pass without a loss.
const ITEMS_PER_LEVEL: usize = 32;

/// A pause was wasted if the rival needed more spins than this for each item.
const SPINS_PER_ITEM: usize = 8;

/// A cursor's recent losses. Its clock is the number of items that have passed, wrapping.
#[derive(Clone, Copy)]
pub(super) struct Contention {
    level: u8,
    /// When the last pause ended, or a stalled holder was last met. `None` if the rival had left the
    /// node by then, so that the clock could not be read, and to save space also at time 0.
    since: Option<NonZeroU16>,
}

impl Contention {
    pub(super) const NONE: Self = Self {
        level: 0,
        since: None,
    };

    /// Pauses after a race lost at `lost_at`, and then asks for the time `now`.
    #[inline]
    pub(super) fn back_off(self, lost_at: u16, now: impl FnOnce() -> Option<u16>) -> Self {
        let level = self.level_at(lost_at);
        (0..PAUSES[level]).for_each(|_| spin_loop());
        let now = now();
        let progress = now.map(|now| usize::from(now.wrapping_sub(lost_at)));
        let paid_off = progress.is_none_or(|items| items * SPINS_PER_ITEM >= PAUSES[level]);
        Self {
            level: if paid_off { level as u8 + 1 } else { 0 },
            since: now.and_then(NonZeroU16::new),
        }
    }

    /// Like [`back_off`](Self::back_off), for a call that found the first shared cursor held at the
    /// time `at`. If no item has passed but this cursor's last, the holder has stalled and is no rival.
    #[inline]
    pub(super) fn back_off_from_holder(self, at: u16, now: impl FnOnce() -> u16) -> Self {
        match self.since {
            Some(since) if at.wrapping_sub(since.get()) <= 1 => Self {
                since: NonZeroU16::new(at),
                ..self
            },
            _ => self.back_off(at, || Some(now())),
        }
    }

    fn level_at(self, time: u16) -> usize {
        let calm = self.since.map_or(0, |since| time.wrapping_sub(since.get()));
        let level = usize::from(self.level).saturating_sub(usize::from(calm) / ITEMS_PER_LEVEL);
        level.min(PAUSES.len() - 1)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// The pauses of five losses, `gap` items apart, to a rival that moves `progress` items in each.
    fn pauses(gap: u16, progress: u16) -> [usize; 5] {
        let (mut contention, mut position) = (Contention::NONE, 0);
        std::array::from_fn(|_| {
            let lost_at = position + gap;
            position = lost_at + progress;
            let pause = PAUSES[contention.level_at(lost_at)];
            contention = contention.back_off(lost_at, || Some(position));
            pause
        })
    }

    #[test]
    fn losses_far_apart_cost_no_pause() {
        assert_eq!(pauses(100, 200), [0; 5]);
    }

    #[test]
    fn a_rival_that_never_lets_up_gets_the_longest_pause() {
        assert_eq!(pauses(2, 200), [0, 32, 256, 256, 256]);
    }

    #[test]
    fn a_rival_that_has_left_the_node_has_used_the_pause() {
        let twice = Contention::NONE
            .back_off(5, || None)
            .back_off(9_000, || None);
        assert_eq!(PAUSES[twice.level_at(20_000)], 256);
    }

    #[test]
    fn a_holder_that_has_stalled_costs_no_pause() {
        let contended = (1..4).fold(Contention::NONE, |contention, turn| {
            contention.back_off_from_holder(200 * turn - 198, || 200 * turn)
        });
        assert_eq!(PAUSES[contended.level_at(602)], 256);
        (601..700).fold(contended, |contention, at| {
            contention.back_off_from_holder(at, || panic!("it paused at {at}"))
        });
    }

    #[test]
    fn a_rival_with_other_work_to_do_does_not() {
        assert_eq!(pauses(2, 1), [0, 32, 0, 32, 0]);
    }
}
