//! What a scheduler counts.

use crate::sync::AtomicU64;

/// A scheduler's counters. They are read one after another, not at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Jobs that take up capacity: one-shot jobs that have not begun, and periodic jobs.
    pub pending: u64,
    /// Runs that have begun. Each tick of a periodic job is one.
    pub run: u64,
    /// Jobs that were cancelled in time.
    pub cancelled: u64,
    /// Jobs that were refused because the scheduler was full or shut down.
    pub rejected: u64,
    /// Panics caught in jobs, in the destructors of their captures, and in observers.
    pub panicked: u64,
    /// The sum of [`Tick::missed`](super::Tick::missed) over all runs.
    pub missed_ticks: u64,
}

/// What shutting down has dropped, over all the calls so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShutdownReport {
    /// One-shot jobs that were dropped without running.
    pub never_ran: u64,
    /// Periodic jobs that were ended.
    pub periodic_ended: u64,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) cancelled: AtomicU64,
    pub(crate) rejected: AtomicU64,
    pub(crate) panicked: AtomicU64,
    pub(crate) missed_ticks: AtomicU64,
    pub(crate) never_ran: AtomicU64,
    pub(crate) periodic_ended: AtomicU64,
}
