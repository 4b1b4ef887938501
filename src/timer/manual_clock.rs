//! A clock that moves only when it is told to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock::{NEVER, instant_at, nanos, real_now};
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
    pub(super) time: Arc<VirtualTime>,
}

impl ManualClock {
    /// A clock that stands at the present moment.
    pub fn new() -> Self {
        let time = Arc::new(VirtualTime::starting_at(real_now()));
        Self { time }
    }

    /// The time that the clock shows.
    pub fn now(&self) -> Instant {
        instant_at(self.time.now())
    }

    /// Moves the clock forward. It stops just short of "never", some 570 years ahead.
    ///
    /// It steps from one deadline of its schedulers to the next, and waits at each until the jobs
    /// have finished. So each job sees its own time, and the jobs that it schedules run too.
    /// `advance(Duration::ZERO)` waits for the jobs that are due now.
    ///
    /// A job that blocks on a sleep future counts as waiting for the clock, which moves on. To tell,
    /// the clock has its task polled again before each step. A job that blocks on anything else
    /// blocks this call. Called from a job, it moves the clock at once, as if the job had taken
    /// that long.
    pub fn advance(&self, by: Duration) {
        self.time.advance(nanos(by));
    }

    /// The earliest deadline that is still ahead, of all the jobs, polled sleep futures and values
    /// in `Timers` that go by this clock. It first waits for the jobs that are due, as
    /// `advance(Duration::ZERO)` does, and then looks at every pending one.
    ///
    /// A test that has an executor of its own can step from one deadline to the next:
    ///
    /// ```
    /// use futures_lite::future::{block_on, poll_once};
    /// use hazq::timer::{ManualClock, Scheduler};
    /// use std::time::Duration;
    ///
    /// let clock = ManualClock::new();
    /// let (scheduler, start) = (Scheduler::builder().clock(&clock).build()?, clock.now());
    /// let mut task = Box::pin(async {
    ///     for _ in 0..10 {
    ///         scheduler.sleep(Duration::from_secs(1)).await.unwrap();
    ///     }
    /// });
    /// while block_on(poll_once(&mut task)).is_none() {
    ///     clock.advance(clock.next_deadline().unwrap() - clock.now());
    /// }
    /// assert_eq!(clock.now() - start, Duration::from_secs(10));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn next_deadline(&self) -> Option<Instant> {
        let next = self.time.next_deadline();
        (next != NEVER).then(|| instant_at(next))
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}
