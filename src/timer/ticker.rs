//! A periodic wait on the caller's own thread.

use std::io;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::clock::real_now;
use super::dispatch::lead::{Lead, spin_until};
use super::error::ScheduleError;
use super::tick::{Cadence, Periodic, Tick};
use crate::sync::lock;
use crate::sys::sched::{set_timer_slack, timer_slack};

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
        let started = timing.start(real_now());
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
        let now = real_now();
        let due = match &self.current {
            Some(tick) => self.cadence.end(tick, now, 0),
            None => self.first,
        };
        let wake_at = due.saturating_sub(self.lead.nanos(now));
        if now < wake_at {
            sleep_until(wake_at);
            self.lead.woke(real_now().saturating_sub(wake_at));
        }
        let (now, spun) = spin_until(due, real_now);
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

/// Sleeps without the 50 µs of timer slack that an ordinary thread has on Linux. The thread's own
/// slack is put back afterwards.
fn sleep_until(deadline: u64) {
    const LEAST: Duration = Duration::from_nanos(1);
    // A real-time thread has none to remove.
    let own = timer_slack().ok().filter(|&slack| slack > LEAST);
    let lowered = own.filter(|_| set_timer_slack(LEAST).is_ok());
    let left = Duration::from_nanos(deadline.saturating_sub(real_now()));
    match cfg!(target_os = "linux") {
        // This waits for an absolute time. A sleep would not count the time in signal handlers.
        true => drop(Condvar::new().wait_timeout_while(lock(&Mutex::new(())), left, |()| true)),
        false => std::thread::sleep(left),
    }
    if let Some(own) = lowered {
        set_timer_slack(own).expect("the thread had this slack before");
    }
}
