//! The handle through which a domain is used.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::builder::DomainBuilder;
use super::local::{self, DomainId};
use super::protect::Hazard;
use super::reclaimer::Offload;
use super::registry::Registry;
use super::retired::{FirstPanic, Retired};
use super::scan;
use super::slot::KEPT_FOR_GUARDS;
use super::stats::Stats;
use crate::sync::{Arc, global};

global! {
    static GLOBAL: Registry = Registry::new(DomainId::GLOBAL, DomainBuilder::DEFAULT, false);
}

/// A set of hazard slots, and the retired objects that they may protect.
///
/// Whatever readers do, a thread's retire list holds at most max(threshold, 2 × slots) objects,
/// plus any that the deleters of a running scan have just retired.
///
/// This is a counted handle: clones, and cells made in the domain, share it. Once the last of them
/// is dropped, everything retired has been freed. Garbage may itself hold such a handle, so
/// dropping any handle of a private domain also [reclaims](Self::reclaim).
///
/// ```
/// use hazq::hazard::Domain;
/// use std::sync::atomic::{AtomicPtr, Ordering::AcqRel};
///
/// let domain = Domain::new();
/// let shared = AtomicPtr::new(Box::into_raw(Box::new(7)));
///
/// let mut hazard = domain.hazard();
/// let seen = hazard.protect(&shared);
///
/// let unlinked = shared.swap(std::ptr::null_mut(), AcqRel);
/// // SAFETY: it came from a box, is unlinked, and its readers use this domain.
/// unsafe { domain.retire(unlinked) };
///
/// assert_eq!(domain.reclaim(), 0);
/// // SAFETY: the hazard protects it.
/// assert_eq!(unsafe { *seen }, 7);
/// hazard.reset();
/// assert_eq!(domain.reclaim(), 1);
/// ```
#[derive(Clone)]
pub struct Domain {
    private: Option<Arc<Registry>>,
}

// A deleter's panic is passed on only after the scan has finished.
impl UnwindSafe for Domain {}
impl RefUnwindSafe for Domain {}

impl Domain {
    /// The domain that the whole process shares. It needs no set-up, and is never asymmetric.
    #[inline]
    pub const fn global() -> &'static Domain {
        static HANDLE: Domain = Domain { private: None };
        &HANDLE
    }

    /// Creates a private domain with the default options.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts on a private domain with options.
    pub fn builder() -> DomainBuilder {
        DomainBuilder::DEFAULT
    }

    pub(super) fn private(registry: Registry) -> Self {
        Self {
            private: Some(Arc::new(registry)),
        }
    }

    #[inline]
    pub(super) fn registry(&self) -> &Registry {
        match &self.private {
            Some(registry) => registry,
            None => &GLOBAL,
        }
    }

    /// Takes one of this thread's slots. A thread may hold any number.
    #[inline]
    pub fn hazard(&self) -> Hazard<'_> {
        let registry = self.registry();
        local::with_record(registry, |owner| {
            Hazard::new(owner.free_slot(KEPT_FOR_GUARDS), registry)
        })
    }

    /// Like `hazard`, but neither allocates nor registers a thread-local destructor. A thread
    /// with no free slot of its own borrows one of a few shared ones, so drop the result soon.
    pub(crate) fn try_hazard(&self) -> Option<Hazard<'_>> {
        let registry = self.registry();
        let own = local::cached(registry).and_then(|owner| owner.try_free_slot(KEPT_FOR_GUARDS));
        let slot = own.or_else(|| registry.claim_guest_slot())?;
        Some(Hazard::new(slot, registry))
    }

    /// Fences, then visits every key given to `Hazard::announce`. What was unreachable before the
    /// call, and is not visited, is no longer in use.
    #[inline]
    pub(crate) fn for_each_hazard(&self, visit: impl FnMut(usize)) {
        self.registry().for_each_hazard(visit);
    }

    /// Drops the box once no hazard of this domain protects it. A null pointer is ignored.
    ///
    /// # Safety
    ///
    /// - `boxed` came from [`Box::into_raw`], and nothing else frees or retires it.
    /// - It is unlinked: no [`Hazard::protect`] that starts from now on can return it.
    /// - Whoever still uses it has it protected by a hazard of *this* domain.
    ///
    /// # Panics
    ///
    /// The call may scan, and so run the deleters of other objects. If one panics, the rest still
    /// run, and then the panic is passed on.
    #[inline]
    pub unsafe fn retire<T: Send + 'static>(&self, boxed: *mut T) {
        // SAFETY: the caller's promises, and `T` may be dropped on any thread at any time.
        unsafe { self.retire_with(boxed, |boxed| drop(Box::from_raw(boxed))) }
    }

    /// Calls `deleter(object)` once no hazard of this domain protects `object`, on whichever thread
    /// finds that out. A deleter that captures more than one pointer's worth is boxed.
    ///
    /// # Safety
    ///
    /// As for [`retire`](Self::retire), except that `object` need not be a box. It must be sound to
    /// call `deleter` on any thread, as late as the drop of the domain.
    ///
    /// ```
    /// use hazq::hazard::Domain;
    /// use std::sync::mpsc;
    ///
    /// let domain = Domain::new();
    /// let (pool, spares) = mpsc::channel();
    /// let buffer = Box::into_raw(Box::new([0u8; 64]));
    /// // SAFETY: the box was never shared.
    /// unsafe { domain.retire_with(buffer, move |buffer| drop(pool.send(Box::from_raw(buffer)))) };
    ///
    /// domain.reclaim();
    /// assert!(spares.try_recv().is_ok());
    /// ```
    #[inline]
    pub unsafe fn retire_with<T>(
        &self,
        object: *mut T,
        deleter: impl FnOnce(*mut T) + Send + 'static,
    ) {
        if object.is_null() {
            return;
        }
        let registry = self.registry();
        local::with_record(registry, move |owner| {
            scan::retire(
                registry,
                owner,
                Retired::new(object, deleter),
                size_of::<T>(),
            );
        });
    }

    /// Frees all that is unprotected, whoever retired it, and returns how many objects that was.
    ///
    /// That includes what their deleters retire in turn. It leaves out objects that another
    /// thread's scan has in hand, and does nothing when called from a deleter of this domain.
    ///
    /// # Panics
    ///
    /// If a deleter panics, the rest still run, and then the panic is passed on.
    pub fn reclaim(&self) -> usize {
        let registry = self.registry();
        local::with_record(registry, |owner| scan::reclaim(registry, owner))
    }

    /// Leaves this thread's scans, and so the deleters, to a [`Reclaimer`](super::Reclaimer) until
    /// the guard is dropped. Retiring then allocates nothing and makes no system call.
    ///
    /// If the reclaimer lags until this thread's list reaches the
    /// [hard cap](DomainBuilder::hard_cap), or about 64 times the threshold in bytes, the thread
    /// scans after all.
    pub fn offload(&self) -> Offload<'_> {
        Offload::new(self.registry())
    }

    /// The domain's present figures.
    pub fn stats(&self) -> Stats {
        self.registry().stats()
    }
}

impl Drop for Domain {
    fn drop(&mut self) {
        let Some(registry) = &self.private else {
            return;
        };
        if Arc::strong_count(registry) == 1 {
            return;
        }
        // The other handles may all be inside garbage, which nobody would then be left to free.
        let reclaim = || {
            if registry.pending() > 0 {
                local::with_record(registry, |owner| {
                    if owner.with_ledger(|ledger| ledger.offloads == 0) {
                        scan::reclaim(registry, owner);
                    }
                });
            }
        };
        let mut first_panic = FirstPanic::default();
        registry.departures.depart(|| first_panic.catch(reclaim));
        first_panic.resume();
    }
}

impl Default for Domain {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Domain").field(&self.stats()).finish()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn keys(domain: &Domain) -> Vec<usize> {
        let mut keys = Vec::new();
        domain.for_each_hazard(|key| keys.push(key));
        keys
    }

    #[test]
    fn guests_need_no_record_and_run_out() {
        let domain = Domain::new();
        let mut guests: Vec<_> = std::iter::from_fn(|| domain.try_hazard()).collect();
        assert_eq!((guests.len(), domain.stats().records), (8, 0));
        guests[3].announce(5);
        assert_eq!(keys(&domain), [5]);
        guests.remove(3);
        assert!(keys(&domain).is_empty() && domain.try_hazard().is_some());
    }

    #[test]
    fn try_hazard_uses_every_slot_that_exists_and_adds_none() {
        let domain = Domain::new();
        drop([(); 20].map(|()| domain.hazard()));
        let slots = domain.stats().slots;
        let held: Vec<_> = std::iter::from_fn(|| domain.try_hazard()).collect();
        assert_eq!(held.len(), slots - KEPT_FOR_GUARDS);
        assert_eq!(domain.stats().slots, slots);
    }
}
