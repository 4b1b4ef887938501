//! Hints to the processor. None of them changes a result.

use crate::sync::spin_loop;

/// Starts loading the cache line at `address`, which need not be valid.
#[inline]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86_64 has SSE, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    let _ = address;
}

/// Pauses after a lost CAS, so that the winner gets through several operations before the cache
/// line changes hands again. It only spins, and for a bounded time.
pub(crate) struct Backoff(u32);

impl Backoff {
    const FIRST: u32 = 32;
    const LONGEST: u32 = 256;

    #[inline]
    pub(crate) fn new() -> Self {
        Self(Self::FIRST)
    }

    #[cold]
    pub(crate) fn pause(&mut self) {
        (0..self.0).for_each(|_| spin_loop());
        self.0 = (self.0 * 2).min(Self::LONGEST);
    }
}
