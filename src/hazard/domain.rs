//! The handle through which a domain is used.

use std::fmt;

use super::local;
use super::protect::Hazard;
use super::registry::{GLOBAL_ID, Registry};
use super::slot::KEPT_FOR_GUARDS;
use crate::sync::{Arc, global};

global! {
    static GLOBAL: Registry = Registry::new(GLOBAL_ID);
}

/// A set of hazard slots, and the retired objects that they may protect.
pub struct Domain {
    private: Option<Arc<Registry>>,
}

impl Domain {
    /// The domain that the whole process shares.
    #[inline]
    pub const fn global() -> &'static Domain {
        static HANDLE: Domain = Domain { private: None };
        &HANDLE
    }

    #[inline]
    fn registry(&self) -> &Registry {
        match &self.private {
            Some(registry) => registry,
            None => &GLOBAL,
        }
    }

    /// Takes one of this thread's slots.
    #[inline]
    pub fn hazard(&self) -> Hazard<'_> {
        local::with_record(self.registry(), |owner| {
            Hazard::new(owner.free_slot(KEPT_FOR_GUARDS))
        })
    }

    /// Like `hazard`, but neither allocates nor registers a thread-local destructor. A thread
    /// with no free slot of its own borrows one of a few shared ones, so drop the result soon.
    pub(crate) fn try_hazard(&self) -> Option<Hazard<'_>> {
        let registry = self.registry();
        let own = local::cached(registry).and_then(|owner| owner.try_free_slot(KEPT_FOR_GUARDS));
        own.or_else(|| registry.claim_guest_slot()).map(Hazard::new)
    }

    /// Fences, then visits every key announced. What was unreachable before the call, and is not
    /// visited, is no longer in use.
    #[inline]
    pub(crate) fn for_each_hazard(&self, visit: impl FnMut(usize)) {
        self.registry().for_each_hazard(visit);
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Domain").finish_non_exhaustive()
    }
}
