//! Time as the scheduler keeps it: nanoseconds on the monotonic clock, in a `u64`.

use std::time::{Duration, Instant};

use crate::sys::event::monotonic_nanos;

/// The deadline that never comes. All arithmetic on time saturates here.
pub(crate) const NEVER: u64 = u64::MAX;

#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(NEVER)
}

/// The deadline that lies `delay` from now.
#[inline]
pub(crate) fn after(delay: Duration) -> u64 {
    monotonic_nanos().saturating_add(nanos(delay))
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
