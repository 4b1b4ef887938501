//! Time as the scheduler keeps it: nanoseconds on the clock of `Instant`, in a `u64`.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::dispatch::driver::virtual_time::VirtualTime;

/// The deadline that never comes. All arithmetic on time saturates here.
pub(crate) const NEVER: u64 = u64::MAX;

#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(NEVER)
}

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The time at `EPOCH`: nine years, so that past deadlines keep their order.
const START: u64 = 1 << 58;

#[inline]
pub(crate) fn real_now() -> u64 {
    nanos_at(Instant::now())
}

#[inline]
pub(crate) fn nanos_at(instant: Instant) -> u64 {
    match instant.checked_duration_since(*EPOCH) {
        Some(later) => START.saturating_add(nanos(later)),
        None => START.saturating_sub(nanos(*EPOCH - instant)),
    }
}

pub(crate) fn instant_at(time: u64) -> Instant {
    match time.checked_sub(START) {
        Some(later) => *EPOCH + Duration::from_nanos(later),
        None => *EPOCH - Duration::from_nanos(START - time),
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
        (self.manual.as_deref()).map_or_else(real_now, VirtualTime::now)
    }

    /// The deadline that lies `delay` from now.
    #[inline]
    pub(crate) fn after(&self, delay: Duration) -> u64 {
        self.now().saturating_add(nanos(delay))
    }
}
