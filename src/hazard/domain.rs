//! The handle through which a domain is used.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::offload::Offload;
use super::protect::Hazard;
use super::scan::{self, Reach};
use super::state::options::Options;
use super::state::registry::RegistryHandle;
use super::state::retired::Retired;
use super::stats::Stats;
use super::thread::{self, ThreadRecord};
use crate::panics::Panics;

/// A set of hazard slots, and the retired objects that they may protect.
///
/// Whatever readers do, a thread's retire list holds at most max(threshold, 2 × slots) objects,
/// plus any that the deleters of a running scan have just retired. Only the slots of live threads
/// count.
///
/// This is a counted handle: clones, and cells made in the domain, share it. Once the last of them
/// is dropped, everything retired has been freed. Garbage may itself hold such a handle, so
/// dropping any handle of a private domain also scans every thread's retire list.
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
pub struct Domain {
    shared: RegistryHandle,
}

// A deleter's panic is passed on only after the scan has finished.
impl UnwindSafe for Domain {}
impl RefUnwindSafe for Domain {}

impl Domain {
    /// The domain that the whole process shares. It needs no set-up, and is never asymmetric.
    #[inline]
    pub const fn global() -> &'static Domain {
        static HANDLE: Domain = Domain::from_shared(RegistryHandle::global());
        &HANDLE
    }

    /// Creates a private domain with the default options.
    pub fn new() -> Self {
        Self::from_shared(RegistryHandle::private(Options::DEFAULT))
    }

    /// The first handle of a domain.
    pub(super) const fn from_shared(shared: RegistryHandle) -> Self {
        Self { shared }
    }

    #[inline]
    pub(super) fn shared(&self) -> &RegistryHandle {
        &self.shared
    }

    /// Takes one of this thread's slots. A thread may hold any number.
    #[inline]
    pub fn hazard(&self) -> Hazard<'_> {
        Hazard::new(&self.shared)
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
        let object = Retired::new(object, deleter);
        let owner = ThreadRecord::get(&self.shared);
        scan::retire(&self.shared, owner, object, size_of::<T>());
    }

    /// Frees all that is unprotected, whoever retired it, and returns how many objects that was.
    ///
    /// That includes the old values of the domain's cells, and what deleters retire in turn. It
    /// leaves out objects that another thread's scan has in hand, and does nothing when called from
    /// a deleter of this domain.
    ///
    /// # Panics
    ///
    /// If a deleter panics, the rest still run, and then the panic is passed on.
    pub fn reclaim(&self) -> usize {
        scan::scan(&self.shared, Reach::Everything)
    }

    /// Leaves this thread's scans, and so the deleters, to a [`Reclaimer`](super::Reclaimer) until
    /// the guard is dropped. Retiring then allocates nothing and makes no system call.
    ///
    /// If the reclaimer lags until this thread's list reaches the
    /// [hard cap](super::DomainBuilder::hard_cap), or about 64 times the threshold in bytes, the thread
    /// scans after all.
    pub fn offload(&self) -> Offload<'_> {
        Offload::new(&self.shared)
    }

    /// The domain's present figures.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.shared)
    }

    /// Guards and hazards borrow a handle, so any address still announced has been leaked.
    fn close(&self, panics: &mut Panics) {
        thread::end_lease(&self.shared);
        let mut taken = Vec::new();
        for list in self.shared.lists.in_use().iter() {
            list.take(&mut taken);
        }
        for object in taken {
            panics.catch(|| object.delete());
        }
    }
}

impl Clone for Domain {
    #[inline]
    fn clone(&self) -> Self {
        let shared = self.shared.clone();
        if shared.is_private() {
            shared.busy.users.fetch_add(1, Relaxed);
        }
        Self { shared }
    }
}

impl Drop for Domain {
    fn drop(&mut self) {
        let shared = &self.shared;
        if !shared.is_private() {
            return;
        }
        let mut panics = Panics::default();
        if shared.busy.users.load(Relaxed) > 1 {
            // The other handles may all be inside garbage, which nobody would then be left to free.
            let scan = || {
                if shared.retired() > 0 && !ThreadRecord::get(shared).record().offloads.any() {
                    scan::scan(shared, Reach::AllThreads);
                }
            };
            shared.busy.departures.depart(|| _ = panics.catch(scan));
        }
        // Partner: itself, so that the last handle sees all that the others retired.
        if shared.busy.users.fetch_sub(1, AcqRel) == 1 {
            self.close(&mut panics);
        }
        panics.resume();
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
