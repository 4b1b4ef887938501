//! The handle to one job.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock::nanos_at;
use super::store::key::Key;
use super::workers::engine::Engine;

/// Cancels or moves a scheduled job, from any thread.
///
/// Dropping it leaves the job alone. Once the job is over, every method does nothing and returns
/// `false`, even after the scheduler has gone.
///
/// ```
/// use std::time::Duration;
///
/// let scheduler = hazq::timer::Scheduler::new(1)?;
/// let timeout = scheduler.schedule_after(Duration::from_secs(30), || println!("idle"))?;
/// assert!(timeout.reschedule_after(Duration::from_secs(60)));
/// assert!(timeout.cancel());
/// assert!(!timeout.cancel());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Timer {
    engine: Arc<Engine>,
    key: Key,
}

impl Timer {
    #[inline]
    pub(super) fn new(engine: &Arc<Engine>, key: Key) -> Self {
        let engine = Arc::clone(engine);
        Self { engine, key }
    }

    /// Cancels the job. `true` means that this call did it: no run begins from now on.
    ///
    /// The closure is dropped and its capacity is freed before this returns. A periodic job in the
    /// middle of a run finishes that run first, without holding up the caller.
    #[inline]
    pub fn cancel(&self) -> bool {
        self.engine.cancel(self.key)
    }

    /// Like [`cancel`](Self::cancel), and then waits for a run in progress to end and drop its
    /// closure. Called from the job itself, it does not wait.
    pub fn cancel_and_wait(&self) -> bool {
        let cancelled = self.cancel();
        self.engine.wait_for_run(self.key);
        cancelled
    }

    /// Moves the job, or a periodic job's next tick and with it the later ones. `true` means that
    /// no run begins before `deadline`, and `false` that the job has begun or been cancelled.
    ///
    /// Pushing a job back is one compare-and-swap: no heap operation and no system call.
    #[inline]
    pub fn reschedule(&self, deadline: Instant) -> bool {
        self.engine.reschedule(self.key, nanos_at(deadline))
    }

    /// Like [`reschedule`](Self::reschedule), to `delay` from now. `Duration::MAX` means never.
    #[inline]
    pub fn reschedule_after(&self, delay: Duration) -> bool {
        self.engine.store.slab.prefetch(self.key.index());
        self.engine
            .reschedule(self.key, self.engine.store.clock.after(delay))
    }

    /// Whether the job has a run still to come.
    pub fn is_pending(&self) -> bool {
        self.engine.store.is_pending(self.key) && !self.engine.store.has_forked()
    }

    /// Makes a handle that cancels the job when it is dropped.
    pub fn cancel_on_drop(self) -> CancelOnDrop {
        CancelOnDrop(self)
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut timer = f.debug_struct("Timer");
        timer.field("pending", &self.is_pending()).finish()
    }
}

/// A [`Timer`] that cancels its job when it is dropped.
#[derive(Debug)]
#[must_use = "the job is cancelled when this is dropped"]
pub struct CancelOnDrop(Timer);

impl Deref for CancelOnDrop {
    type Target = Timer;

    fn deref(&self) -> &Timer {
        &self.0
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
