//! Time as the scheduler keeps it: nanoseconds on the monotonic clock, in a `u64`.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::dispatch::driver::virtual_time::VirtualTime;
use crate::sys::clock::monotonic_nanos;

/// The deadline that never comes. All arithmetic on time saturates here.
pub(crate) const NEVER: u64 = u64::MAX;

#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(NEVER)
}

/// One moment in both forms. `Instant` is opaque, so the two are read one after the other. Reading
/// the nanoseconds last errs on the late side, and the closest of a few tries leaves out preemption.
static EPOCH: LazyLock<(Instant, u64)> = LazyLock::new(|| {
    let read = |_| (monotonic_nanos(), Instant::now(), monotonic_nanos());
    let closest = (0..16)
        .map(read)
        .min_by_key(|(before, _, after)| after - before);
    let (_, instant, nanos) = closest.expect("there are tries");
    (instant, nanos)
});

#[inline]
pub(crate) fn nanos_at(instant: Instant) -> u64 {
    let (epoch, start) = *EPOCH;
    match instant.checked_duration_since(epoch) {
        Some(later) => start.saturating_add(nanos(later)),
        None => start.saturating_sub(nanos(epoch - instant)),
    }
}

pub(crate) fn instant_at(time: u64) -> Instant {
    let (epoch, start) = *EPOCH;
    match time.checked_sub(start) {
        Some(later) => epoch + Duration::from_nanos(later),
        None => epoch - Duration::from_nanos(start - time),
    }
}

/// The real clock, or a manual one.
#[derive(Clone, Debug)]
pub(crate) struct Clock {
    pub(crate) manual: Option<Arc<VirtualTime>>,
}

impl Clock {
    pub(crate) fn new(manual: Option<Arc<VirtualTime>>) -> Self {
        // So that no later call waits for it.
        LazyLock::force(&EPOCH);
        Self { manual }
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
}
