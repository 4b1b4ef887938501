//! Standing back from a rival that never lets up.
//!
//! Two threads that take turns at one end of a queue move a cache line for every item, and run
//! several times slower than one of them alone. A pause lets the winner keep the line for a run of
//! items. But most lost races are chance, and a pause would only make that call late. So the pause
//! grows only while losses come close together and the rival makes good use of it.

use super::seat::Count;
use crate::sync::spin_loop;

/// The spins at each level. A pause never depends on what another thread does during it.
const PAUSES: [usize; 3] = [0, 32, 256];

/// The level falls by one for each so many items that pass without a loss.
const ITEMS_PER_LEVEL: usize = 32;

/// A pause was wasted if the rival needed more spins than this for each item.
const SPINS_PER_ITEM: usize = 8;

/// A thread's recent losses in one node. Its clock is the number of items that have passed.
pub(super) struct Contention {
    /// The position at which the level will be back at zero.
    calm_at: Count,
}

impl Contention {
    pub(super) const fn none() -> Self {
        Self {
            calm_at: Count::zero(),
        }
    }

    pub(super) fn forget(&self) {
        self.calm_at.set(0);
    }

    /// Pauses after a race lost at `lost_at`, and then asks for the `position` that others reached.
    #[cold]
    #[inline(never)]
    pub(super) fn stand_back(&self, lost_at: usize, position: impl FnOnce() -> usize) {
        let level = self.level_at(lost_at);
        (0..PAUSES[level]).for_each(|_| spin_loop());
        let position = position();
        let paid_off = position.saturating_sub(lost_at) * SPINS_PER_ITEM >= PAUSES[level];
        let next_level = if paid_off { level + 1 } else { 0 };
        self.calm_at.set(position + next_level * ITEMS_PER_LEVEL);
    }

    fn level_at(&self, position: usize) -> usize {
        let until_calm = self.calm_at.get().saturating_sub(position);
        until_calm.div_ceil(ITEMS_PER_LEVEL).min(PAUSES.len() - 1)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// The pauses of five losses, `gap` items apart, to a rival that moves `progress` items in each.
    fn pauses(gap: usize, progress: usize) -> [usize; 5] {
        let (contention, mut position) = (Contention::none(), 0);
        std::array::from_fn(|_| {
            let lost_at = position + gap;
            position = lost_at + progress;
            let pause = PAUSES[contention.level_at(lost_at)];
            contention.stand_back(lost_at, || position);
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
    fn a_rival_with_other_work_to_do_does_not() {
        assert_eq!(pauses(2, 1), [0, 32, 0, 32, 0]);
    }
}
