//! One slot, for structures that protect their own pointers.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Acquire;

use super::state::registry::{RegistryHandle, reader_fence};
use super::state::slot::{EMPTY, HeldSlot, KEPT_FOR_GUARDS};
use super::support::announce::announce_and_validate;
use super::tagged::{AtomicTagged, Tagged};
use super::thread;
use crate::sync::AtomicPtr;

/// One hazard slot, from [`Domain::hazard`](super::Domain::hazard). Released on drop.
///
/// It protects one object at a time: if that is retired in the same domain, it is not freed until
/// the hazard moves on. To walk a list, take two hazards and [swap](std::mem::swap) them. Never
/// hand an object over by publishing it in a second hazard and resetting the first, since a scan
/// can miss both.
pub struct Hazard<'domain> {
    slot: HeldSlot<'domain>,
    asymmetric: bool,
    not_send: PhantomData<*mut ()>,
}

impl<'domain> Hazard<'domain> {
    #[inline]
    pub(super) fn new(domain: &'domain RegistryHandle) -> Self {
        let slot = thread::take_slot(domain, KEPT_FOR_GUARDS);
        slot.set(EMPTY);
        Self {
            slot,
            asymmetric: domain.asymmetric,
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
        let announced = self.slot.own_address();
        let address = |value| pointer(value).addr();
        announce_and_validate(announced, load, address, |it| self.announce(it))
    }

    /// Announces `pointer`, for structures that [`protect`](Self::protect) does not fit, such as
    /// those with marks in a pointer's low bits.
    ///
    /// The object is protected only if you *afterwards* find that it is still linked.
    #[inline]
    pub fn publish<T>(&mut self, pointer: *const T) {
        self.announce(pointer.addr());
    }

    #[inline]
    fn announce(&mut self, address: usize) {
        self.slot.set_untrusted(address);
        reader_fence(self.asymmetric);
    }

    /// Stops protecting, and keeps the slot.
    #[inline]
    pub fn reset(&mut self) {
        self.slot.set(EMPTY);
    }
}

impl fmt::Debug for Hazard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hazard({:#x})", self.slot.own_address())
    }
}
