//! A domain's options.

use super::domain::Domain;
use super::state::options::Options;
use super::state::registry::RegistryHandle;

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
pub struct DomainBuilder(Options);

impl Domain {
    /// Starts on a private domain with options.
    pub fn builder() -> DomainBuilder {
        DomainBuilder::default()
    }
}

impl DomainBuilder {
    /// A thread scans when it has this many objects retired. The default is 128, and 0 acts as 1.
    ///
    /// It waits longer, up to twice the domain's slots, if they are many or protect much.
    pub fn threshold(mut self, objects: usize) -> Self {
        self.0.threshold.objects = objects.max(1);
        self
    }

    /// A thread also scans when it has retired this many bytes. The default is 256 KiB.
    ///
    /// An object counts for its `size_of`, without what it points to. Neither threshold delays a
    /// cell's value that has a destructor: that goes [at once](super::Atomic#when-old-values-go).
    pub fn threshold_bytes(mut self, bytes: usize) -> Self {
        self.0.threshold.bytes = bytes.max(1);
        self
    }

    /// The threshold of a thread that has [offloaded](Domain::offload) its scans. The default is
    /// 4096, and it is never below the ordinary threshold. Values that have a destructor count
    /// against it cell by cell.
    pub fn hard_cap(mut self, objects: usize) -> Self {
        self.0.hard_cap = objects;
        self
    }

    /// Moves the readers' fence into the scan, as a `membarrier` system call. Off by default.
    ///
    /// Loads become faster, but each scan interrupts every core that runs a thread of this process,
    /// and so does each write of a value that has a destructor. `build` can take milliseconds. Where
    /// the call is missing or refused, the domain uses ordinary fences: see
    /// [`Stats::fence`](super::Stats::fence).
    pub fn asymmetric(mut self, asymmetric: bool) -> Self {
        self.0.asymmetric = asymmetric;
        self
    }

    /// Creates the domain.
    pub fn build(self) -> Domain {
        Domain::from_shared(RegistryHandle::private(self.0))
    }
}

impl Default for DomainBuilder {
    fn default() -> Self {
        Self(Options::DEFAULT)
    }
}
