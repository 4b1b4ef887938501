//! The reader's side.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;

use super::slot::{EMPTY, Slot};
use crate::sync::fence;

/// One hazard slot, released on drop.
pub struct Hazard<'domain> {
    slot: &'domain Slot,
    not_send: PhantomData<*mut ()>,
}

impl<'domain> Hazard<'domain> {
    /// Takes a slot that no other thread can take.
    #[inline]
    pub(super) fn new(slot: &'domain Slot) -> Self {
        slot.set(EMPTY);
        Self {
            slot,
            not_send: PhantomData,
        }
    }

    /// Stops protecting, and keeps the slot.
    #[inline]
    pub fn reset(&mut self) {
        self.slot.set(EMPTY);
    }

    /// Publishes `key`, an address or an odd number, in place of the last. It protects only what
    /// the caller afterwards finds still reachable.
    #[inline]
    pub(crate) fn announce(&mut self, key: usize) {
        self.slot.set_untrusted(key);
        // Pairs with the fence in `Registry::for_each_hazard`.
        fence(SeqCst);
    }
}

impl Drop for Hazard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.slot.release();
    }
}

impl fmt::Debug for Hazard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hazard").finish_non_exhaustive()
    }
}
