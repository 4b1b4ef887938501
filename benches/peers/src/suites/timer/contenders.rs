//! The thread pools that run a closure after a delay.

use std::time::Duration;

use hazq::rt::ThreadConfig;
use hazq::timer::{Scheduler, Timer};
use scheduled_thread_pool::{JobHandle, OnPoolDropBehavior, ScheduledThreadPool};
use tokio::runtime::{Builder, Runtime};

pub trait Pool: Sized {
    const NAME: &str;
    type Handle;

    fn with_workers(workers: usize) -> Self;

    fn start() -> Self {
        Self::with_workers(1)
    }

    fn after(&self, delay: Duration, job: impl FnOnce() + Send + 'static) -> Self::Handle;

    /// Returns once the pool has taken in every job so far.
    fn settle(&self) {
        let (ran, wait) = std::sync::mpsc::channel();
        self.after(Duration::ZERO, move || ran.send(()).unwrap());
        wait.recv().unwrap();
    }
}

pub struct Hazq<const LEAD: bool = true>(pub Scheduler);

impl<const LEAD: bool> Pool for Hazq<LEAD> {
    const NAME: &str = if LEAD { "hazq" } else { "hazq, no lead" };
    type Handle = Timer;

    fn with_workers(workers: usize) -> Self {
        Self(
            Scheduler::builder()
                .workers(workers)
                .lead(LEAD)
                .build()
                .unwrap(),
        )
    }

    fn after(&self, delay: Duration, job: impl FnOnce() + Send + 'static) -> Timer {
        self.0.schedule_after(delay, job).unwrap()
    }
}

/// As a server would set it up for its timeouts.
pub struct Tolerant(Scheduler);

impl Pool for Tolerant {
    const NAME: &str = "hazq, 1 ms tolerance";
    type Handle = Timer;

    fn with_workers(workers: usize) -> Self {
        let builder = Scheduler::builder()
            .workers(workers)
            .tolerance(Duration::from_millis(1));
        Self(builder.build().unwrap())
    }

    fn after(&self, delay: Duration, job: impl FnOnce() + Send + 'static) -> Timer {
        self.0.schedule_after(delay, job).unwrap()
    }
}

/// On the driver of macOS and Windows.
pub struct Portable(Hazq);

impl Pool for Portable {
    const NAME: &str = "hazq, std driver";
    type Handle = Timer;

    fn with_workers(workers: usize) -> Self {
        let builder = Scheduler::builder().workers(workers).portable_driver();
        Self(Hazq(builder.build().unwrap()))
    }

    fn after(&self, delay: Duration, job: impl FnOnce() + Send + 'static) -> Timer {
        self.0.after(delay, job)
    }
}

pub struct Stp(pub ScheduledThreadPool);

impl Pool for Stp {
    const NAME: &str = "scheduled-thread-pool";
    type Handle = JobHandle;

    fn with_workers(workers: usize) -> Self {
        let builder = ScheduledThreadPool::builder().num_threads(workers);
        let discard = OnPoolDropBehavior::DiscardPendingScheduled;
        Self(builder.on_drop_behavior(discard).build())
    }

    fn after(&self, delay: Duration, job: impl FnOnce() + Send + 'static) -> JobHandle {
        self.0.execute_after(delay, job)
    }
}

impl Drop for Stp {
    /// Its thread frees the jobs after the drop, which would run into the next measurement.
    fn drop(&mut self) {
        struct Last(std::sync::mpsc::Sender<()>);
        impl Drop for Last {
            fn drop(&mut self) {
                self.0.send(()).unwrap();
            }
        }
        // The heap is freed in the order of its array, where the latest job stays at the end.
        let (freed, wait) = std::sync::mpsc::channel();
        let last = Last(freed);
        self.after(Duration::from_secs(1 << 30), move || drop(last));
        drop(std::mem::replace(&mut self.0, ScheduledThreadPool::new(1)));
        wait.recv().unwrap();
    }
}

/// That pool at its most punctual: without the 50 µs by which Linux may prolong a thread's sleeps.
pub struct StpNoSlack(pub Stp);

impl Pool for StpNoSlack {
    const NAME: &str = "scheduled-thread-pool, 1 ns slack";
    type Handle = JobHandle;

    fn with_workers(workers: usize) -> Self {
        // The pool's threads inherit the slack of the one that starts them.
        let starter = ThreadConfig::new().timer_slack(Duration::ZERO);
        let pool = starter.spawn(move || Stp::with_workers(workers)).unwrap();
        Self(pool.join().unwrap())
    }

    fn after(&self, delay: Duration, job: impl FnOnce() + Send + 'static) -> JobHandle {
        self.0.after(delay, job)
    }
}

pub struct Tokio(pub Runtime);

impl Pool for Tokio {
    const NAME: &str = "tokio";
    type Handle = tokio::task::JoinHandle<()>;

    fn with_workers(workers: usize) -> Self {
        let mut builder = Builder::new_multi_thread();
        Self(
            builder
                .worker_threads(workers)
                .enable_time()
                .build()
                .unwrap(),
        )
    }

    fn after(&self, delay: Duration, job: impl FnOnce() + Send + 'static) -> Self::Handle {
        let deadline = tokio::time::Instant::now() + delay;
        self.0.spawn(async move {
            if !delay.is_zero() {
                tokio::time::sleep_until(deadline).await;
            }
            job();
        })
    }
}
