//! Standing back after a lost race.

use crate::sync::spin_loop;

/// Lets the winner of a race keep the cache line for a run of operations. It only ever spins, for
/// a bounded time, and does not depend on what any other thread does.
pub(crate) struct Backoff {
    spins: u32,
}

impl Backoff {
    /// A first loss is usually chance, and a second one means a rival that never lets up.
    const FIRST: u32 = 4;
    const GROWTH: u32 = 16;
    const LONGEST: u32 = 256;

    pub(crate) fn new() -> Self {
        Self { spins: Self::FIRST }
    }

    pub(crate) fn spin(&mut self) {
        (0..self.spins).for_each(|_| spin_loop());
        self.spins = (self.spins * Self::GROWTH).min(Self::LONGEST);
    }
}
