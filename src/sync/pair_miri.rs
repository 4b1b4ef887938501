//! `AtomicPair` for Miri. No atomic holds a pointer beside a word, and a pointer that has been
//! through an integer has lost its provenance. So here a spin lock guards the two as they are.

use core::cell::UnsafeCell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{self, SeqCst};

type Pair = (*mut (), usize);

pub(crate) struct AtomicPair {
    locked: AtomicBool,
    pair: UnsafeCell<Pair>,
}

// SAFETY: every access holds the lock, and the pointer is never followed.
unsafe impl Send for AtomicPair {}
// SAFETY: as above.
unsafe impl Sync for AtomicPair {}
impl core::panic::RefUnwindSafe for AtomicPair {}

impl AtomicPair {
    pub(crate) const fn new(pair: Pair) -> Self {
        Self {
            locked: AtomicBool::new(false),
            pair: UnsafeCell::new(pair),
        }
    }

    pub(crate) fn is_lock_free() -> bool {
        false
    }

    /// Returns the pair as it was before `change`.
    fn update(&self, change: impl FnOnce(Pair) -> Pair) -> Pair {
        // Loom cannot see this: models have a pair of their own. Partner: the store below.
        while self.locked.swap(true, SeqCst) {
            core::hint::spin_loop();
        }
        // SAFETY: this thread holds the lock.
        let old = unsafe { self.pair.get().replace(change(*self.pair.get())) };
        // Loom cannot see this: models have a pair of their own. Partner: the swap above.
        self.locked.store(false, SeqCst);
        old
    }

    pub(crate) fn load(&self, _: Ordering) -> Pair {
        self.update(|old| old)
    }

    pub(crate) fn load_pointer(&self, order: Ordering) -> *mut () {
        self.load(order).0
    }

    pub(crate) fn store(&self, pair: Pair, _: Ordering) {
        self.update(|_| pair);
    }

    pub(crate) fn compare_exchange(
        &self,
        current: Pair,
        new: Pair,
        _: Ordering,
        _: Ordering,
    ) -> Result<Pair, Pair> {
        let old = self.update(|old| if old == current { new } else { old });
        if old == current { Ok(old) } else { Err(old) }
    }
}
