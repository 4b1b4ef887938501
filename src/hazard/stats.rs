//! What a domain reports about itself.

use std::sync::atomic::Ordering::Relaxed;

use super::state::registry::Registry;

/// A domain's figures, from [`Domain::stats`](super::Domain::stats).
///
/// They are read one after another while other threads run, so they need not agree exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Live threads that have used the domain.
    pub threads: usize,
    /// Thread records. They are reused, so this follows the peak of `threads`.
    pub records: usize,
    /// Hazard slots of the live threads, held or free: eight for each, and as many more as it has
    /// needed at once.
    pub slots: usize,
    /// Retired objects and cells' old values that wait to be freed. Those in the hands of a
    /// running scan, or of a writer's guard, are not counted.
    pub pending: usize,
    /// Scans so far, without the check that a write makes for the value that it replaces.
    pub scans: u64,
    /// Who pays for the fence between readers and scans.
    pub fence: FenceMode,
}

impl Stats {
    pub(super) fn of(registry: &Registry) -> Self {
        let records = registry.records.in_use();
        let old_values = registry.backlogs.iter().map(|it| it.values.len());
        let refused = registry.busy.last_fence_refused.load(Relaxed);
        Self {
            threads: records.iter().filter(|it| !it.is_abandoned()).count(),
            records: records.all().filter(|it| it.was_ever_leased()).count(),
            slots: records.iter().map(|record| record.slots.count()).sum(),
            pending: registry.retired() + old_values.sum::<usize>(),
            scans: registry.busy.scans.load(Relaxed),
            fence: match (registry.options.asymmetric, registry.asymmetric, refused) {
                (false, ..) => FenceMode::Symmetric,
                (true, false, _) => FenceMode::Fallback,
                (true, true, false) => FenceMode::Asymmetric,
                (true, true, true) => FenceMode::Refused,
            },
        }
    }
}

/// How a domain orders its readers against its scans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FenceMode {
    /// Readers and scans each run a fence. The default.
    Symmetric,
    /// Readers run none, and each scan calls `membarrier`.
    Asymmetric,
    /// Asymmetric fences were asked for, but the system has no `membarrier` or refused it when the
    /// domain was built. The domain works as [`Symmetric`](Self::Symmetric).
    Fallback,
    /// The domain is asymmetric, and the kernel refused the latest scan's `membarrier`. Such a scan
    /// frees nothing, so garbage grows until a thread that may make the call reclaims it.
    Refused,
}
