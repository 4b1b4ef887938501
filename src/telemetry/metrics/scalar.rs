//! The metrics that are one number.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::lanes::Lanes;
use crate::sync::{AtomicU64, CachePadded};

/// A count that only goes up, wrapping at 2⁶⁴. Clones share the count.
///
/// Counting takes no lock, allocation or system call. It is not for signal handlers: a count made
/// by one can be lost if the interrupted thread was counting too.
///
/// ```
/// let orders = hazq::telemetry::Counter::new();
/// orders.increment();
/// orders.add(2);
/// assert_eq!(orders.get(), 3);
/// ```
#[derive(Clone, Default)]
pub struct Counter(Arc<Lanes<AtomicU64>>);

impl Counter {
    /// A counter that no server shows. For one that is shown, see
    /// [`Telemetry::counter`](crate::telemetry::Telemetry::counter).
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one.
    #[inline]
    pub fn increment(&self) {
        self.add(1);
    }

    /// Adds `amount`.
    #[inline]
    pub fn add(&self, amount: u64) {
        let (count, access) = self.0.mine();
        access.add(count, amount);
    }

    /// The count so far.
    pub fn get(&self) -> u64 {
        let counts = self.0.iter().map(|count| count.load(Relaxed));
        counts.fold(0, u64::wrapping_add)
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.get()).finish()
    }
}

/// A level that goes up and down, starting at zero. Clones share the level.
///
/// Changing it takes no lock, allocation or system call.
///
/// ```
/// let depth = hazq::telemetry::Gauge::new();
/// depth.set(10.0);
/// depth.add(-2.5);
/// assert_eq!(depth.get(), 7.5);
/// ```
#[derive(Clone, Default)]
pub struct Gauge(Arc<CachePadded<AtomicU64>>);

impl Gauge {
    /// A gauge that no server shows. For one that is shown, see
    /// [`Telemetry::gauge`](crate::telemetry::Telemetry::gauge).
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the level.
    #[inline]
    pub fn set(&self, level: f64) {
        self.0.store(level.to_bits(), Relaxed);
    }

    /// Moves the level by `change`, which may be negative.
    #[inline]
    pub fn add(&self, change: f64) {
        let moved = |bits| Some((f64::from_bits(bits) + change).to_bits());
        let _never_declined = self.0.fetch_update(Relaxed, Relaxed, moved);
    }

    /// The current level.
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }
}

impl fmt::Debug for Gauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gauge").field(&self.get()).finish()
    }
}
