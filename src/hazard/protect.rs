//! The reader's side: announce, fence, and look again.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::compiler_fence;

use super::announce::announce_and_validate;
use super::registry::Registry;
use super::slot::{EMPTY, Slot};
use super::tagged::{AtomicTagged, Tagged};
use crate::sync::{AtomicPtr, fence};

/// Goes between setting a slot and validating. Pairs with the fence in
/// `Registry::for_each_hazard`, or if asymmetric with the one that `Registry::begin_scan` forces
/// on this thread.
#[inline]
pub(super) fn reader_fence(asymmetric: bool) {
    if asymmetric {
        // Loom cannot see this: it models neither the compiler nor `membarrier`.
        compiler_fence(SeqCst);
    } else {
        fence(SeqCst);
    }
}

/// One hazard slot, from [`Domain::hazard`](super::Domain::hazard). Released on drop.
///
/// It protects one object at a time: if that is retired in the same domain, it is not freed until
/// the hazard moves on. To walk a list, take two hazards and [swap](std::mem::swap) them. Never
/// hand an object over by publishing it in a second hazard and resetting the first, since a scan
/// can miss both.
pub struct Hazard<'domain> {
    slot: &'domain Slot,
    asymmetric: bool,
    not_send: PhantomData<*mut ()>,
}

impl<'domain> Hazard<'domain> {
    /// Takes a slot that no other thread can take.
    #[inline]
    pub(super) fn new(slot: &'domain Slot, registry: &Registry) -> Self {
        slot.set(EMPTY);
        Self {
            slot,
            asymmetric: registry.asymmetric,
            not_send: PhantomData,
        }
    }

    /// Loads `source` with `Acquire` ordering, and protects the pointer that it returns.
    ///
    /// The protection holds if objects are retired only after they have left `source`.
    #[inline]
    pub fn protect<T>(&mut self, source: &AtomicPtr<T>) -> *mut T {
        self.protect_loaded(|| source.load(Acquire), |pointer| pointer)
    }

    /// Like [`protect`](Self::protect), for a pointer with a tag.
    #[inline]
    pub fn protect_tagged<T>(&mut self, source: &AtomicTagged<T>) -> Tagged<T> {
        self.protect_loaded(|| source.load(Acquire), |tagged| tagged.ptr)
    }

    #[inline]
    fn protect_loaded<V: Copy, T>(&mut self, load: impl Fn() -> V, pointer: fn(V) -> *mut T) -> V {
        // Whatever the slot holds has been fenced already, so one load may be enough.
        let announce = |key| {
            self.slot.set_untrusted(key);
            reader_fence(self.asymmetric);
        };
        announce_and_validate(self.slot.own_key(), load, |it| pointer(it).addr(), announce)
    }

    /// Announces `pointer`, for structures that [`protect`](Self::protect) does not fit, such as
    /// those with marks in a pointer's low bits.
    ///
    /// The object is protected only if you *afterwards* find that it is still linked.
    #[inline]
    pub fn publish<T>(&mut self, pointer: *const T) {
        self.slot.set_untrusted(pointer.addr());
        reader_fence(self.asymmetric);
    }

    /// Like `publish`, for an address or an odd number, and always with a real fence.
    #[inline]
    pub(crate) fn announce(&mut self, key: usize) {
        self.slot.set_untrusted(key);
        reader_fence(false);
    }

    /// Stops protecting, and keeps the slot.
    #[inline]
    pub fn reset(&mut self) {
        self.slot.set(EMPTY);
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
        write!(f, "Hazard({:#x})", self.slot.own_key())
    }
}
