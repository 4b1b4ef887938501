//! A clock that moves only when it is told to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock::{Clock, Epoch, nanos};
use super::dispatch::driver::virtual_time::VirtualTime;

/// A clock for deterministic tests of code that uses a [`Scheduler`](super::Scheduler), its sleep
/// futures, or [`Timers`](super::Timers). Clones share one time, and any number of schedulers and
/// timers may go by it.
///
/// ```
/// use hazq::timer::{ManualClock, Scheduler};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let scheduler = Scheduler::builder().clock(&clock).build()?;
/// scheduler.schedule_every(Duration::from_secs(60), |_| println!("a minute"))?;
/// clock.advance(Duration::from_secs(3600));
/// assert_eq!(scheduler.stats().run, 60);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock {
    epoch: Epoch,
    time: Arc<VirtualTime>,
}

impl ManualClock {
    /// A clock that stands at the present moment.
    pub fn new() -> Self {
        let epoch = Epoch::now();
        let time = Arc::new(VirtualTime::starting_at(epoch.start()));
        Self { epoch, time }
    }

    /// The time that the clock shows.
    pub fn now(&self) -> Instant {
        self.epoch.instant_at(self.time.now())
    }

    /// Moves the clock forward. It stops just short of "never", some 570 years ahead.
    ///
    /// It steps from one deadline of its schedulers to the next, and waits at each until the jobs
    /// have finished. So each job sees its own time, and the jobs that it schedules run too.
    /// `advance(Duration::ZERO)` waits for the jobs that are due now.
    ///
    /// A job that has polled a sleep future counts as waiting for the clock, which moves on. A job
    /// that blocks on anything else blocks this call. Called from a job, it moves the clock at
    /// once, as if the job had taken that long.
    pub fn advance(&self, by: Duration) {
        self.time.advance(nanos(by));
    }

    pub(super) fn clock(&self) -> Clock {
        let (epoch, manual) = (self.epoch, Some(Arc::clone(&self.time)));
        Clock { epoch, manual }
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}
