//! When periodic work is due: the arithmetic, and what the work is told about each run.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use super::clock::{instant_at, nanos, nanos_at};
use super::error::ScheduleError;

/// What a fixed-rate job does when it has fallen behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedTicks {
    /// Drop the ticks that have passed, and go on with the next one of the original grid.
    #[default]
    Skip,
    /// Run every tick, back to back, until the job has caught up.
    Burst,
    /// Run once, and start a new grid from that run if it is a whole period late.
    Delay,
}

/// The timing of periodic work.
///
/// ```
/// use hazq::timer::{MissedTicks, Periodic};
/// use std::time::{Duration, Instant};
///
/// let sampling = Periodic::fixed_rate(Duration::from_millis(1))
///     .starting_at(Instant::now())
///     .missed_ticks(MissedTicks::Burst);
/// let polling = Periodic::fixed_delay(Duration::from_secs(5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Periodic {
    period: Duration,
    /// `None` for a fixed delay.
    rate: Option<MissedTicks>,
    first: Option<Instant>,
}

impl Periodic {
    /// Ticks lie on a grid, `period` apart, however long each run takes.
    pub fn fixed_rate(period: Duration) -> Self {
        Self {
            rate: Some(MissedTicks::default()),
            ..Self::fixed_delay(period)
        }
    }

    /// Each tick comes `delay` after the end of the run before it. With zero it is due at once.
    pub fn fixed_delay(delay: Duration) -> Self {
        Self {
            period: delay,
            rate: None,
            first: None,
        }
    }

    /// Sets the first tick. By default it comes one period after the start.
    pub fn starting_at(mut self, first: Instant) -> Self {
        self.first = Some(first);
        self
    }

    /// Sets what a fixed rate does when it has fallen behind. A fixed delay never falls behind.
    pub fn missed_ticks(mut self, policy: MissedTicks) -> Self {
        self.rate = self.rate.and(Some(policy));
        self
    }

    /// The cadence and its first deadline, or `None` if it is a rate with a period of zero.
    pub(crate) fn start(self, now: u64) -> Option<(Cadence, u64)> {
        let cadence = Cadence {
            period: nanos(self.period),
            skipped: 0,
            rate: self.rate,
        };
        let first = match self.first {
            Some(first) => nanos_at(first),
            None => now.saturating_add(cadence.period),
        };
        (cadence.period > 0 || self.rate.is_none()).then_some((cadence, first))
    }
}

/// One run of periodic work.
#[derive(Clone, Debug)]
pub struct Tick {
    scheduled: Instant,
    lateness: u64,
    missed: u64,
    /// The time from which a fixed rate counts the next period.
    origin: u64,
    period: Cell<u64>,
    fixed_rate: bool,
    stopped: Cell<bool>,
}

impl Tick {
    /// When this run was due.
    pub fn scheduled(&self) -> Instant {
        self.scheduled
    }

    /// How long after that it began.
    pub fn lateness(&self) -> Duration {
        Duration::from_nanos(self.lateness)
    }

    /// How many ticks were dropped between the previous run and this one.
    pub fn missed(&self) -> u64 {
        self.missed
    }

    /// The period, or the delay between runs.
    pub fn period(&self) -> Duration {
        Duration::from_nanos(self.period.get())
    }

    /// Changes the period, starting with the gap after this run.
    ///
    /// # Errors
    /// `InvalidInput` if `period` is zero and the rate is fixed. The old period stays.
    pub fn set_period(&self, period: Duration) -> io::Result<()> {
        if period.is_zero() && self.fixed_rate {
            return Err(ScheduleError::ZeroPeriod(()).into());
        }
        self.period.set(nanos(period));
        Ok(())
    }

    /// Makes this the last run of a periodic job, or of [`Ticker::run`](super::Ticker::run).
    pub fn stop(&self) {
        self.stopped.set(true);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.get()
    }
}

/// What periodic work remembers between runs. Two words, to leave a third for an inline closure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cadence {
    period: u64,
    /// Ticks that passed during the last run, to be reported with the next.
    skipped: u32,
    rate: Option<MissedTicks>,
}

impl Cadence {
    /// The tick for a run that was due at `due` and begins at `now`. Up to `grace` of its
    /// lateness was the scheduler's choice, and does not count as falling behind.
    pub(crate) fn begin(&mut self, due: u64, now: u64, grace: u64) -> Tick {
        let overdue = now.saturating_sub(grace).saturating_sub(due);
        let behind = overdue.checked_div(self.period).unwrap_or(0);
        let latest = due + behind * self.period;
        let (scheduled, origin, missed) = match self.rate {
            Some(MissedTicks::Skip) => (latest, latest, behind),
            Some(MissedTicks::Delay) if behind > 0 => (due, now, behind),
            _ => (due, due, 0),
        };
        Tick {
            scheduled: instant_at(scheduled),
            lateness: now.saturating_sub(scheduled),
            missed: missed + u64::from(std::mem::take(&mut self.skipped)),
            origin,
            period: Cell::new(self.period),
            fixed_rate: self.rate.is_some(),
            stopped: Cell::new(false),
        }
    }

    /// The deadline that follows `tick`, whose run ended at `now`.
    pub(crate) fn end(&mut self, tick: &Tick, now: u64, grace: u64) -> u64 {
        let too_late = now.saturating_sub(grace);
        self.period = tick.period.get();
        let next = tick.origin.saturating_add(self.period);
        match self.rate {
            None => now.saturating_add(self.period),
            Some(MissedTicks::Skip) if next < too_late => {
                // What does not fit is counted by `begin`.
                let passed = (too_late - next).div_ceil(self.period);
                self.skipped = passed.try_into().unwrap_or(u32::MAX);
                next.saturating_add(u64::from(self.skipped) * self.period)
            }
            Some(_) => next,
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_nanos(10);

    /// The start and the missed count of runs that take `lengths`, the first being `late`.
    fn runs(timing: Periodic, late: u64, lengths: &[u64]) -> Vec<(u64, u64)> {
        let origin = nanos_at(Instant::now());
        let (mut cadence, mut due) = timing.start(origin).unwrap();
        let mut now = due + late;
        let run = |length| {
            let start = now.max(due);
            let tick = cadence.begin(due, start, 0);
            assert_eq!(tick.scheduled() + tick.lateness(), instant_at(start));
            now = start + length;
            due = cadence.end(&tick, now, 0);
            (start - origin, tick.missed())
        };
        lengths.iter().map(run).collect()
    }

    #[test]
    fn a_late_start_keeps_the_grid() {
        let timing = Periodic::fixed_rate(PERIOD);
        assert_eq!(runs(timing, 3, &[1, 1]), [(13, 0), (20, 0)]);
        assert_eq!(runs(timing, 23, &[1, 1]), [(33, 2), (40, 0)]);
    }

    #[test]
    fn billions_of_missed_ticks_are_all_counted() {
        let runs = runs(Periodic::fixed_rate(PERIOD), 0, &[100_000_000_000, 1]);
        assert_eq!(runs[1], (100_000_000_010, 9_999_999_999));
    }
}
