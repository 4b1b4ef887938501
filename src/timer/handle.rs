//! Scheduling jobs, from any thread.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock::{NEVER, nanos_at};
use super::error::ScheduleError;
use super::observer::Observation;
use super::report::{ShutdownReport, Stats};
use super::sleep::Sleep;
use super::store::slot::JobKind;
use super::tick::{Periodic, Tick};
use super::timer_handle::Timer;
use super::workers::engine::Engine;
use super::workers::job::Job;

/// Which one-shot jobs still run after a shutdown. Periodic jobs and those never due always end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shutdown {
    /// Every one, each at its time.
    Drain,
    /// Those due by this instant, each at its time.
    DrainUntil(Instant),
    /// Only those that are due already.
    Discard,
}

/// A cloneable way to use a [`Scheduler`](super::Scheduler), which has all these methods too.
///
/// A handle does not keep the scheduler running. Once that is dropped, scheduling fails with
/// [`ScheduleError::ShutDown`].
///
/// ```
/// use std::{sync::mpsc, time::Duration};
///
/// let scheduler = hazq::timer::Scheduler::new(1)?;
/// let (handle, (done, wait)) = (scheduler.handle(), mpsc::channel());
/// scheduler.schedule(move || {
///     let follow_up = move || done.send("second").unwrap();
///     handle.schedule_after(Duration::from_millis(1), follow_up).unwrap();
/// })?;
/// assert_eq!(wait.recv(), Ok("second"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Handle {
    pub(super) engine: Arc<Engine>,
}

impl Handle {
    /// Runs `job` as soon as a worker is free.
    ///
    /// # Errors
    /// Hands `job` back if the scheduler is full or shut down, as do the other ways to schedule.
    /// It comes wrapped in a closure that is `Sync`, so that `?` can make any kind of error of it.
    #[inline]
    pub fn schedule<F>(
        &self,
        job: F,
    ) -> Result<Timer, ScheduleError<impl FnOnce() + Send + Sync + use<F>>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.once(self.engine.store.clock.now(), job)
    }

    /// Runs `job` once `delay` has passed. `Duration::MAX` means never.
    #[inline]
    pub fn schedule_after<F>(
        &self,
        delay: Duration,
        job: F,
    ) -> Result<Timer, ScheduleError<impl FnOnce() + Send + Sync + use<F>>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.once(self.engine.store.clock.after(delay), job)
    }

    /// Runs `job` at `deadline`, or now if that has passed. Jobs with equal deadlines are
    /// dispatched in the order in which they were scheduled.
    #[inline]
    pub fn schedule_at<F>(
        &self,
        deadline: Instant,
        job: F,
    ) -> Result<Timer, ScheduleError<impl FnOnce() + Send + Sync + use<F>>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.once(nanos_at(deadline), job)
    }

    /// Like [`schedule_at`](Self::schedule_at), for a caller that will try again: it never waits
    /// for room, and the error holds `job` with its own type.
    ///
    /// # Errors
    /// If the scheduler is full or shut down.
    #[inline]
    pub fn try_schedule_at<F>(&self, deadline: Instant, job: F) -> Result<Timer, ScheduleError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.submit(nanos_at(deadline), JobKind::Once, false, job, Job::once)
    }

    /// Runs `job` at a fixed rate, starting one period from now, and skips missed ticks.
    ///
    /// ```
    /// use std::{sync::mpsc, time::Duration};
    ///
    /// let scheduler = hazq::timer::Scheduler::new(1)?;
    /// let (ticks, mut left) = (mpsc::channel(), 3);
    /// scheduler.schedule_every(Duration::from_millis(1), move |tick| {
    ///     ticks.0.send(tick.scheduled()).unwrap();
    ///     left -= 1;
    ///     if left == 0 {
    ///         tick.stop();
    ///     }
    /// })?;
    /// assert_eq!(ticks.1.iter().count(), 3);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn schedule_every<F>(
        &self,
        period: Duration,
        job: F,
    ) -> Result<Timer, ScheduleError<impl FnMut(&Tick) + Send + Sync + use<F>>>
    where
        F: FnMut(&Tick) + Send + 'static,
    {
        self.schedule_periodic(Periodic::fixed_rate(period), job)
    }

    /// Runs `job` as `timing` says, until it is cancelled, stops itself or panics. Its runs never
    /// overlap.
    ///
    /// # Errors
    /// Also [`ScheduleError::ZeroPeriod`].
    pub fn schedule_periodic<F>(
        &self,
        timing: Periodic,
        job: F,
    ) -> Result<Timer, ScheduleError<impl FnMut(&Tick) + Send + Sync + use<F>>>
    where
        F: FnMut(&Tick) + Send + 'static,
    {
        let scheduled = match timing.start(self.engine.store.clock.now()) {
            Some((cadence, first)) => self.submit(first, JobKind::Periodic, true, job, |job| {
                Job::repeating(cadence, job)
            }),
            None => Err(ScheduleError::ZeroPeriod(job)),
        };
        scheduled
            .map_err(|error| error.map_exclusive(|mut job| move |tick: &Tick| job.get_mut()(tick)))
    }

    /// A future that is ready once `delay` has passed, on any executor.
    pub fn sleep(&self, delay: Duration) -> Sleep {
        Sleep::new(self.clone(), self.engine.store.clock.after(delay))
    }

    /// A future that is ready at `deadline`, on any executor.
    pub fn sleep_until(&self, deadline: Instant) -> Sleep {
        Sleep::new(self.clone(), nanos_at(deadline))
    }

    /// Stops accepting jobs, drops those that `mode` leaves out, and waits for the rest to run and
    /// the threads to end.
    ///
    /// It may be called again, from any thread, and the strictest mode wins. Called from one of
    /// the scheduler's own jobs it does not wait, and reports what has been dropped so far. In a
    /// forked child it does nothing.
    pub fn shutdown(&self, mode: Shutdown) -> ShutdownReport {
        self.engine.shut_down(|| match mode {
            Shutdown::Drain => NEVER,
            Shutdown::DrainUntil(last) => nanos_at(last),
            Shutdown::Discard => self.engine.store.clock.now(),
        })
    }

    /// The counters, as they are now.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }

    /// Calls `observer` with the lateness and the run time of every run, on the thread that ran it,
    /// until the result is dropped, which does not wait for a call in progress. With no observer,
    /// runs are not timed at all.
    pub fn observe<F>(&self, observer: F) -> Observation
    where
        F: Fn(Duration, Duration) + Send + Sync + 'static,
    {
        Observation::attach(Arc::clone(&self.engine), Arc::new(observer))
    }

    #[inline]
    fn once<F>(
        &self,
        deadline: u64,
        job: F,
    ) -> Result<Timer, ScheduleError<impl FnOnce() + Send + Sync + use<F>>>
    where
        F: FnOnce() + Send + 'static,
    {
        let scheduled = self.submit(deadline, JobKind::Once, true, job, Job::once);
        scheduled.map_err(|error| error.map_exclusive(|job| move || job.into_inner()()))
    }

    /// The closure keeps its type until it has a slot, so that an error can hand it back. A
    /// caller that `may_wait` waits for room if the builder said so.
    #[inline]
    pub(super) fn submit<F>(
        &self,
        deadline: u64,
        kind: JobKind,
        may_wait: bool,
        job: F,
        erase: impl FnOnce(F) -> Job,
    ) -> Result<Timer, ScheduleError<F>> {
        match self.engine.admit(may_wait) {
            Ok(mut owned) => {
                let key = owned.key();
                owned.fill(erase(job));
                self.engine.submit(owned, deadline, kind);
                Ok(Timer::new(&self.engine, key))
            }
            Err(refusal) => Err(refusal.with(job)),
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.stats()).finish()
    }
}
