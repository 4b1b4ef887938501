//! A clock that moves only when it is told to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::clock::{Epoch, NEVER, nanos};
use super::dispatch::driver::{Driver, EpollDriver};

/// A clock for deterministic tests of code that uses [`Timers`](super::Timers). Clones share one
/// time. The descriptor of the timers follows it too.
///
/// ```
/// use hazq::timer::{ManualClock, Timers};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let timers = Timers::builder().clock(&clock).build()?;
/// timers.schedule_after(Duration::from_secs(3600), "an hour")?;
/// clock.advance(Duration::from_secs(3599));
/// assert_eq!(timers.pop_due(), None);
/// clock.advance(Duration::from_secs(1));
/// assert_eq!(timers.pop_due(), Some("an hour"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock {
    pub(super) epoch: Epoch,
    face: Arc<Mutex<Face>>,
}

#[derive(Debug)]
struct Face {
    now: u64,
    /// Descriptors to be made readable, and when.
    alarms: Vec<(Weak<EpollDriver>, u64)>,
}

impl ManualClock {
    /// A clock that stands at the present moment.
    pub fn new() -> Self {
        let epoch = Epoch::now();
        let (now, alarms) = (epoch.start(), Vec::new());
        let face = Arc::new(Mutex::new(Face { now, alarms }));
        Self { epoch, face }
    }

    /// The time that the clock shows.
    pub fn now(&self) -> Instant {
        self.epoch.instant_at(self.nanos())
    }

    /// Moves the clock forward. It stops just short of "never", some 580 years ahead.
    pub fn advance(&self, by: Duration) {
        let mut face = self.face();
        face.now = face.now.saturating_add(nanos(by)).min(NEVER - 1);
        face.sound_alarms();
    }

    pub(super) fn nanos(&self) -> u64 {
        self.face().now
    }

    /// Like `kernel.arm(time)`, on this clock.
    pub(super) fn arm(&self, kernel: &Arc<EpollDriver>, time: u64) {
        let (mut face, ours) = (self.face(), Arc::downgrade(kernel));
        kernel.arm(NEVER);
        face.alarms.retain(|(other, _)| !other.ptr_eq(&ours));
        face.alarms.push((ours, time));
        face.sound_alarms();
    }

    fn face(&self) -> MutexGuard<'_, Face> {
        self.face.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Face {
    fn sound_alarms(&mut self) {
        self.alarms.retain(|(kernel, time)| match kernel.upgrade() {
            Some(kernel) if *time <= self.now => {
                kernel.arm(0);
                false
            }
            kernel => kernel.is_some(),
        });
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}
