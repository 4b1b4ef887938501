//! What a domain reports about itself.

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
    /// Hazard slots, held or free.
    pub slots: usize,
    /// Retired objects that wait for a scan. Those in the hands of a running scan are not counted.
    pub pending: usize,
    /// Scans of retire lists so far.
    pub scans: u64,
    /// Who pays for the fence between readers and scans.
    pub fence: FenceMode,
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
