//! Leaving a thread's scans to another.

use std::fmt;
use std::marker::PhantomData;

use super::state::record::Offloads;
use super::state::registry::RegistryHandle;
use super::thread::ThreadRecord;

/// The most that is allocated ahead, should the hard cap be set out of reach.
const MOST_RESERVED: usize = 1 << 20;

/// While this lives, its thread leaves scans to a [`Reclaimer`](super::Reclaimer). From
/// [`Domain::offload`](super::Domain::offload).
#[must_use = "the thread scans again when this is dropped"]
pub struct Offload<'domain> {
    offloads: &'domain Offloads,
    lease: u64,
    not_send: PhantomData<*mut ()>,
}

impl<'domain> Offload<'domain> {
    pub(super) fn new(domain: &'domain RegistryHandle) -> Self {
        let owner = ThreadRecord::get(domain);
        let objects = domain.options.offloaded_limit().objects;
        (owner.list(&domain.lists)).reserve(objects.min(MOST_RESERVED));
        let offloads = &owner.record().offloads;
        Self {
            offloads,
            lease: offloads.begin(),
            not_send: PhantomData,
        }
    }
}

impl Drop for Offload<'_> {
    fn drop(&mut self) {
        self.offloads.end(self.lease);
    }
}

impl fmt::Debug for Offload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offload").finish_non_exhaustive()
    }
}
