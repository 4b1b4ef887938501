//! The word that holds a cursor's hazard, and says whether the cursor is in use.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::queue::node::Header;
use crate::sync::{AtomicUsize, const_fn, fence};

const HELD: usize = 1;

/// Why a call did not get through on a shared cursor.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::queue) enum Missed {
    Held,
    Otherwise,
}

/// A node's address, called its *key*, or 0; and the bit `HELD`.
///
/// | from | to | by | meaning |
/// |---|---|---|---|
/// | key | key + `HELD` | `try_hold_at` | a call or a handle takes the cursor as it was left |
/// | key + `HELD` | another + `HELD` | `announce`, `withdraw` | the holder moves the cursor |
/// | key + `HELD` | key | `release` | the holder is done, and leaves the cursor for the next |
/// | key | 0 | `revoke` | a scan takes the node away from a cursor that nobody holds |
///
/// So only a cursor that is held can keep a node from being reused.
#[derive(Default)]
pub(in crate::queue) struct HazardSlot(AtomicUsize);

impl HazardSlot {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self(AtomicUsize::new(0))
        }
    }

    /// The key, or 0, unless the cursor is held.
    #[inline(always)]
    pub(super) fn idle_key(&self) -> Option<usize> {
        Some(self.0.load(Relaxed)).filter(|word| word & HELD == 0)
    }

    /// Makes the caller the holder, if the cursor is still idle with this key.
    #[inline(always)]
    pub(super) fn try_hold_at(&self, key: usize) -> Result<(), Missed> {
        // Partner: `release`. The cursor is then seen as its last holder left it.
        match self.0.compare_exchange(key, key | HELD, Acquire, Relaxed) {
            Ok(_) => Ok(()),
            Err(word) if word & HELD != 0 => Err(Missed::Held),
            Err(_) => Err(Missed::Otherwise),
        }
    }

    #[inline(always)]
    pub(super) fn release(&self, key: usize) {
        // Partners: `try_hold_at`, and `protects` and `revoke`, after which the node may be reused.
        self.0.store(key, Release);
    }

    #[inline]
    pub(in crate::queue) fn announce(&self, key: usize) {
        self.set(key);
        // Partner: the fence in `Ends::protected`. If this one comes first, the scan sees the key.
        // If that one does, the caller's next load sees that the node has been unlinked.
        fence(SeqCst);
    }

    #[inline]
    pub(in crate::queue) fn withdraw(&self) {
        self.set(0);
    }

    #[inline]
    fn set(&self, key: usize) {
        // Partner: `protects`. Reads of the last node then come before its reuse.
        self.0.store(key | HELD, Release);
    }

    /// The index of the one of `nodes` that a holder protects. Revokes it if there is no holder.
    #[inline]
    pub(super) fn protects(&self, nodes: &[NonNull<Header>]) -> Option<usize> {
        // Partners: `set` and `release`.
        let word = self.0.load(Acquire);
        if word <= HELD {
            return None;
        }
        let index = nodes
            .iter()
            .position(|node| node.addr().get() == word & !HELD)?;
        (word & HELD != 0 || !self.revoke(word)).then_some(index)
    }

    fn revoke(&self, key: usize) -> bool {
        // Partner: `release`, perhaps by a holder that came and went since the key was loaded.
        self.0.compare_exchange(key, 0, Acquire, Relaxed).is_ok()
    }
}
