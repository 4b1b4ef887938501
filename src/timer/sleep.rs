//! Waiting for a deadline in async code.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use super::error::ScheduleError;
use super::handle::Handle;
use super::lock;
use super::store::slot::Kind;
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
    job: Option<(Arc<Sleeper>, CancelOnDrop)>,
}

/// The waker of the last poll, or `None` once the job is over.
#[derive(Debug)]
struct Sleeper(Mutex<Option<Waker>>);

impl Sleeper {
    fn waker(&self) -> MutexGuard<'_, Option<Waker>> {
        lock(&self.0)
    }
}

/// The job's capture. Running the job and discarding it both end in this being dropped.
struct WakeOnDrop(Arc<Sleeper>);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        let waker = self.0.waker().take();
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
        let sleeper = Arc::new(Sleeper(Mutex::new(Some(waker.clone()))));
        let wake = WakeOnDrop(Arc::clone(&sleeper));
        // Not patient: waiting for room would block the executor.
        let timer =
            self.scheduler
                .submit(self.deadline, Kind::Waker, false, || drop(wake), Job::once);
        let timer = timer.map_err(|error| error.reason())?;
        self.job = Some((sleeper, timer.cancel_on_drop()));
        Ok(())
    }

    fn pending<T>(&self) -> Poll<T> {
        if let Some(time) = &self.scheduler.engine.clock.manual {
            time.begin_sleep(self.identity(), self.deadline);
        }
        Poll::Pending
    }

    /// Tells apart the sleeps that have begun. The future itself may move.
    fn identity(&self) -> usize {
        (self.job.as_ref()).map_or(0, |(sleeper, _)| Arc::as_ptr(sleeper).addr())
    }

    fn is_due(&self) -> bool {
        self.scheduler.engine.clock.now() >= self.deadline
    }
}

impl Future for Sleep {
    type Output = Result<(), ScheduleError<()>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if self.scheduler.engine.store.has_forked() {
            return Poll::Ready(Err(ScheduleError::Forked(())));
        }
        let Some((sleeper, _)) = &self.job else {
            if self.is_due() {
                return Poll::Ready(Ok(()));
            }
            self.start(context.waker())?;
            return self.pending();
        };
        if let Some(waker) = sleeper.waker().as_mut() {
            waker.clone_from(context.waker());
            return self.pending();
        }
        Poll::Ready(match self.is_due() {
            true => Ok(()),
            false => Err(ScheduleError::ShutDown(())),
        })
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        // Cancelling drops the job, which would wake the task for nothing.
        let waker = self.job.as_ref().map(|(sleeper, _)| sleeper.waker().take());
        if let Some(time) = &self.scheduler.engine.clock.manual {
            time.end_sleep(self.identity());
        }
        drop(waker);
    }
}
