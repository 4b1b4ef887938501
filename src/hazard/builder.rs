//! A domain's options.

use super::domain::Domain;
use super::local::DomainId;
use super::registry::Registry;
use crate::sync::MODEL;
use crate::sys::membarrier;

/// The options of a private [`Domain`].
///
/// ```
/// use hazq::hazard::{Atomic, Domain};
///
/// let eager = Domain::builder().threshold(1).build();
/// let cell = Atomic::new_in("old", &eager);
/// cell.store("new");
/// assert_eq!(eager.stats().pending, 0);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DomainBuilder {
    pub(super) threshold: usize,
    pub(super) threshold_bytes: usize,
    hard_cap: usize,
    pub(super) asymmetric: bool,
}

impl DomainBuilder {
    pub(super) const DEFAULT: Self = Self {
        threshold: if MODEL { 1 } else { 128 },
        threshold_bytes: 256 << 10,
        hard_cap: 4096,
        asymmetric: false,
    };

    /// A thread scans when it has this many objects retired. The default is 128, and 0 acts as 1.
    ///
    /// It waits longer, up to twice the domain's slots, if they are many or protect much.
    pub fn threshold(mut self, objects: usize) -> Self {
        self.threshold = objects.max(1);
        self
    }

    /// A thread also scans when it has retired this many bytes. The default is 256 KiB.
    ///
    /// An object counts for its `size_of`, without what it points to.
    pub fn threshold_bytes(mut self, bytes: usize) -> Self {
        self.threshold_bytes = bytes.max(1);
        self
    }

    /// The threshold of a thread that has [offloaded](Domain::offload) its scans. The default is
    /// 4096, and it is never below the ordinary threshold.
    pub fn hard_cap(mut self, objects: usize) -> Self {
        self.hard_cap = objects;
        self
    }

    /// Moves the readers' fence into the scan, as a `membarrier` system call. Off by default.
    ///
    /// Loads become several times faster, but each scan interrupts every core that runs a thread
    /// of this process, and `build` can take milliseconds. Where the call is missing or refused,
    /// the domain uses ordinary fences: see [`Stats::fence`](super::Stats::fence).
    pub fn asymmetric(mut self, asymmetric: bool) -> Self {
        self.asymmetric = asymmetric;
        self
    }

    /// Creates the domain.
    pub fn build(self) -> Domain {
        // A filter may allow the one command and refuse the other.
        let asymmetric = self.asymmetric
            && membarrier::register().is_ok()
            && membarrier::fence_all_threads().is_ok();
        Domain::private(Registry::new(DomainId::unique(), self, asymmetric))
    }

    pub(super) fn offloaded_limit(&self) -> usize {
        self.hard_cap.max(self.threshold)
    }
}

impl Default for DomainBuilder {
    fn default() -> Self {
        Self::DEFAULT
    }
}
