//! A periodic wait on the caller's own thread.

use std::io;
use std::time::Duration;

use super::clock::Clock;
use super::dispatch::lead::{Lead, spin_until};
use super::error::ScheduleError;
use super::tick::{Cadence, Periodic, Tick};
use crate::sys::clock::{monotonic_nanos, sleep_until};

/// Paces a loop on the calling thread, with the scheduler's precision and no other thread.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let mut ticker = hazq::timer::Ticker::new(Duration::from_millis(1))?;
/// for _ in 0..10 {
///     let tick = ticker.wait();
///     assert!(Instant::now() >= tick.scheduled());
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Ticker {
    cadence: Cadence,
    first: u64,
    lead: Lead,
    current: Option<Tick>,
}

impl Ticker {
    /// Ticks at a fixed rate, starting one period from now, and skips missed ticks.
    ///
    /// # Errors
    /// `InvalidInput` if `period` is zero.
    pub fn new(period: Duration) -> io::Result<Self> {
        Self::with_timing(Periodic::fixed_rate(period))
    }

    /// Ticks as `timing` says. A run lasts from one [`wait`](Self::wait) to the next.
    ///
    /// # Errors
    /// `InvalidInput` if it is a fixed rate with a period of zero.
    pub fn with_timing(timing: Periodic) -> io::Result<Self> {
        let started = timing.start(Clock::new(None).now());
        let (cadence, first) = started.ok_or(ScheduleError::ZeroPeriod(()))?;
        Ok(Self {
            cadence,
            first,
            lead: Lead::new(true),
            current: None,
        })
    }

    /// Whether to wake early and spin, as [`Builder::lead`](super::Builder::lead). On by default.
    #[must_use]
    pub fn lead(mut self, enabled: bool) -> Self {
        self.lead = Lead::new(enabled);
        self
    }

    /// Blocks until the next tick.
    pub fn wait(&mut self) -> &Tick {
        let now = monotonic_nanos();
        let due = match &self.current {
            Some(tick) => self.cadence.end(tick, now, 0),
            None => self.first,
        };
        let wake_at = due.saturating_sub(self.lead.nanos(now));
        if now < wake_at {
            sleep_until(wake_at);
            self.lead.woke(monotonic_nanos().saturating_sub(wake_at));
        }
        let (now, spun) = spin_until(due, monotonic_nanos);
        self.lead.pay_for_spin(spun);
        let tick = self.cadence.begin(due, now, 0);
        self.current.insert(tick)
    }

    /// Calls `body` at every tick, until it calls [`Tick::stop`].
    pub fn run(&mut self, mut body: impl FnMut(&Tick)) {
        loop {
            let tick = self.wait();
            body(tick);
            if tick.is_stopped() {
                return;
            }
        }
    }
}
