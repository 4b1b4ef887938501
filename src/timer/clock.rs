//! Time as the scheduler keeps it: nanoseconds on the monotonic clock, in a `u64`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::dispatch::driver::virtual_time::VirtualTime;
use crate::sys::clock::monotonic_nanos;

/// The deadline that never comes. All arithmetic on time saturates here.
pub(crate) const NEVER: u64 = u64::MAX;

#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(NEVER)
}

/// The real clock, or a manual one.
#[derive(Clone, Debug)]
pub(crate) struct Clock {
    pub(crate) epoch: Epoch,
    pub(crate) manual: Option<Arc<VirtualTime>>,
}

impl Clock {
    pub(crate) fn real() -> Self {
        let (epoch, manual) = (Epoch::now(), None);
        Self { epoch, manual }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        (self.manual.as_deref()).map_or_else(monotonic_nanos, VirtualTime::now)
    }

    /// The deadline that lies `delay` from now.
    #[inline]
    pub(crate) fn after(&self, delay: Duration) -> u64 {
        self.now().saturating_add(nanos(delay))
    }

    #[inline]
    pub(crate) fn at(&self, instant: Instant) -> u64 {
        self.epoch.nanos_at(instant)
    }
}

/// One moment in both forms, for converting between `Instant` and nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Epoch {
    instant: Instant,
    nanos: u64,
}

impl Epoch {
    /// `Instant` is opaque, so the two are read one after the other. Reading the nanoseconds last
    /// errs on the late side, and the closest of a few tries leaves out any preemption.
    pub(crate) fn now() -> Self {
        let read = |_| {
            let before = monotonic_nanos();
            let (instant, nanos) = (Instant::now(), monotonic_nanos());
            (nanos - before, Self { instant, nanos })
        };
        let closest = (0..4).map(read).min_by_key(|&(gap, _)| gap);
        closest.expect("there are four tries").1
    }

    pub(crate) fn start(&self) -> u64 {
        self.nanos
    }

    #[inline]
    pub(crate) fn nanos_at(&self, instant: Instant) -> u64 {
        match instant.checked_duration_since(self.instant) {
            Some(later) => self.nanos.saturating_add(nanos(later)),
            None => self.nanos.saturating_sub(nanos(self.instant - instant)),
        }
    }

    pub(crate) fn instant_at(&self, time: u64) -> Instant {
        let distance = Duration::from_nanos(time.abs_diff(self.nanos));
        if time >= self.nanos {
            self.instant + distance
        } else {
            self.instant - distance
        }
    }
}
