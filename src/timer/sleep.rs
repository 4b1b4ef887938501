//! Waiting for a deadline in async code.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::dispatch::driver::virtual_time::SleepWaker;
use super::error::ScheduleError;
use super::handle::Handle;
use super::lock;
use super::store::slot::JobKind;
use super::timer_handle::CancelOnDrop;
use super::workers::job::Job;

/// The future of [`Handle::sleep`] and [`Handle::sleep_until`].
///
/// It is a pending job from its first poll until it is ready or dropped. It never returns `Ok`
/// before its deadline: if the scheduler is full, or a shutdown drops the job, it fails instead.
/// It takes no worker, so it wakes on time while all are busy, and a job may block on it.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let scheduler = hazq::timer::Scheduler::new(1)?;
/// let (start, nap) = (Instant::now(), Duration::from_millis(2));
/// futures_lite::future::block_on(scheduler.sleep(nap))?;
/// assert!(start.elapsed() >= nap);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a future does nothing unless it is polled"]
pub struct Sleep {
    scheduler: Handle,
    deadline: u64,
    job: Option<(Arc<SleepWaker>, CancelOnDrop)>,
}

/// The job's capture. Running the job and discarding it both end in this being dropped.
struct WakeOnDrop(Arc<SleepWaker>);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        let waker = lock(&self.0).take();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Sleep {
    pub(super) fn new(scheduler: Handle, deadline: u64) -> Self {
        Self {
            scheduler,
            deadline,
            job: None,
        }
    }

    fn start(&mut self, waker: &Waker) -> Result<(), ScheduleError<()>> {
        let sleeper = Arc::new(Mutex::new(Some(waker.clone())));
        let wake = WakeOnDrop(Arc::clone(&sleeper));
        // It must not wait for room, which would block the executor.
        let timer = self.scheduler.submit(
            self.deadline,
            JobKind::Waker,
            false,
            || drop(wake),
            Job::once,
        );
        let timer = timer.map_err(|error| error.reason())?;
        self.job = Some((sleeper, timer.cancel_on_drop()));
        Ok(())
    }

    /// Tells a manual clock whether the caller still waits for this.
    fn note_poll(&self, pending: bool) {
        if let (Some(time), Some((sleeper, _))) =
            (&self.scheduler.engine.store.clock.manual, &self.job)
        {
            time.note_poll(sleeper, pending);
        }
    }

    fn is_due(&self) -> bool {
        self.scheduler.engine.store.clock.now() >= self.deadline
    }
}

impl Future for Sleep {
    type Output = Result<(), ScheduleError<()>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if self.scheduler.engine.store.has_forked() {
            return Poll::Ready(Err(ScheduleError::Forked(())));
        }
        let pending = match &self.job {
            Some((sleeper, _)) => {
                let renew = |waker: &mut Waker| waker.clone_from(context.waker());
                lock(sleeper).as_mut().map(renew).is_some()
            }
            None if self.is_due() => false,
            None => self.start(context.waker()).map(|()| true)?,
        };
        self.note_poll(pending);
        if pending {
            Poll::Pending
        } else if self.is_due() {
            Poll::Ready(Ok(()))
        } else {
            Poll::Ready(Err(ScheduleError::ShutDown(())))
        }
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if self.scheduler.engine.store.has_forked() {
            // One of the parent's threads may have held the waker's lock.
            return std::mem::forget(self.job.take());
        }
        self.note_poll(false);
        // Cancelling drops the job, which would wake the task for nothing.
        drop(self.job.as_ref().map(|(sleeper, _)| lock(sleeper).take()));
    }
}
