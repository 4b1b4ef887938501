//! The word in which a reader announces what it is using.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::sync::{AtomicUsize, const_fn};

/// Held, and protecting nothing.
pub(crate) const EMPTY: usize = 0;
/// Not held. No object has this address.
const FREE: usize = usize::MAX;

/// `FREE`, `EMPTY` or an address. Only its holder writes it.
pub(crate) struct Slot(AtomicUsize);

impl Default for Slot {
    fn default() -> Self {
        Self(AtomicUsize::new(FREE))
    }
}

impl Slot {
    const_fn! {
        /// A slot that its maker holds.
        pub(super) const fn held() -> Self {
            Self(AtomicUsize::new(EMPTY))
        }
    }

    #[inline]
    fn get(&self) -> usize {
        // Partner: `set`. A scan then frees an object only after the reads of it. The next holder
        // acquires too, since the last may have been another thread, and a scan that sees only the
        // new address must still come after that one's reads.
        self.0.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn set(&self, address: usize) {
        // Partners: `get` and `try_take`.
        self.0.store(address, Release);
    }

    /// Takes a slot that other threads may take too, and announces `address` in it. A `SeqCst` load
    /// can then validate that, with no fence in between.
    #[inline(always)]
    pub(super) fn try_take(&self, address: usize) -> bool {
        // Partner: the scan's fence. If this comes first, the scan sees the address. If that does,
        // the caller's next load sees the object unlinked.
        (self.0.compare_exchange(FREE, address, SeqCst, Relaxed)).is_ok()
    }

    #[inline(always)]
    pub(crate) fn release(&self) {
        self.set(FREE);
    }

    /// Writes the word without changing it.
    pub(super) fn touch(&self) {
        let _ = self.0.compare_exchange(EMPTY, EMPTY, Relaxed, Relaxed);
    }

    /// What the holder last set.
    #[inline]
    pub(crate) fn own_address(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(crate) fn protects(&self, address: usize) -> bool {
        self.get() == address
    }

    /// Like `set`, for a word that safe code chose and that must not free the slot.
    #[inline]
    pub(crate) fn set_untrusted(&self, address: usize) {
        self.set(if address == FREE { EMPTY } else { address });
    }

    #[inline]
    pub(crate) fn is_free(&self) -> bool {
        self.get() == FREE
    }

    /// What the slot protects, for a scan.
    #[inline]
    pub(crate) fn address(&self) -> Option<usize> {
        Some(self.get()).filter(|&address| address != FREE && address != EMPTY)
    }
}
