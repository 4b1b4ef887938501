//! Starting a scheduler, and owning it.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::clock::{Clock, nanos};
use super::dispatch::driver::portable::PortableDriver;
use super::dispatch::driver::virtual_time::VirtualDriver;
use super::dispatch::driver::{self, Driver};
use super::dispatch::timekeeper::Timekeeper;
use super::handle::{Handle, Shutdown};
use super::lock;
use super::manual_clock::ManualClock;
use super::store::job_store::{JobStore, Size};
use super::workers::engine::{Engine, PanicHandler};
use super::workers::job::Job;
use super::workers::pool::Pool;
use crate::rt::{ThreadConfig, invalid};

const MAX_WORKERS: usize = 4096;

/// Runs closures at their deadlines, on a pool of threads.
///
/// Its methods are those of [`Handle`]. Dropping it is [`Shutdown::Discard`]: jobs that are due
/// already run, the rest are dropped, and the threads are joined, so the drop waits for the jobs
/// that are running.
///
/// ```
/// use hazq::timer::{Scheduler, Shutdown};
/// use std::time::Duration;
///
/// let scheduler = Scheduler::new(2)?;
/// scheduler.schedule_after(Duration::from_micros(250), || println!("on time"))?;
/// let unwanted = scheduler.schedule_after(Duration::from_secs(60), || unreachable!())?;
/// assert!(unwanted.cancel());
/// scheduler.shutdown(Shutdown::Drain);
/// assert_eq!(scheduler.stats().run, 1);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Scheduler(Handle);

impl Scheduler {
    /// Starts a scheduler that runs up to `workers` jobs at once. It has one thread more than
    /// that, so that one is always free to keep time.
    ///
    /// # Errors
    /// As [`Builder::build`].
    pub fn new(workers: usize) -> io::Result<Self> {
        Self::builder().workers(workers).build()
    }

    /// The settings of [`new`](Self::new) with one worker, to be changed.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A handle for other threads and for jobs.
    pub fn handle(&self) -> Handle {
        self.0.clone()
    }

    /// Starts the pool's thread with this `number`.
    fn spawn(
        &self,
        config: &ThreadConfig,
        number: usize,
        pool: &Arc<Pool<Engine>>,
        life: fn(&Pool<Engine>, usize),
    ) -> io::Result<()> {
        let (engine, pool) = (Arc::clone(&self.engine), Arc::clone(pool));
        let name = config.name.as_deref().unwrap_or("hazq-timer-{}");
        let config = config.clone().name(name.replace("{}", &number.to_string()));
        let thread = config.spawn(move || {
            engine.register_thread(number);
            crate::prepare_thread();
            life(&pool, number);
            if let Some(time) = &engine.store.clock.manual {
                time.remove_current_thread();
            }
        })?;
        if let Some(time) = &self.engine.store.clock.manual {
            time.add_thread(thread.thread().id());
        }
        lock(&self.engine.threads).push(thread);
        Ok(())
    }
}

impl Deref for Scheduler {
    type Target = Handle;

    #[inline]
    fn deref(&self) -> &Handle {
        &self.0
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        if let Some(time) = &self.engine.store.clock.manual {
            time.unwatch(&self.engine.store);
        }
        self.shutdown(Shutdown::Discard);
    }
}

/// The settings of a [`Scheduler`].
///
/// ```
/// use std::time::Duration;
///
/// let timeouts = hazq::timer::Scheduler::builder()
///     .workers(2)
///     .capacity(100_000)
///     .tolerance(Duration::from_millis(10))
///     .build()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Builder {
    workers: usize,
    size: Size,
    enqueue_timeout: Duration,
    lead: bool,
    tolerance: Option<Duration>,
    threads: ThreadConfig,
    dispatcher: Option<ThreadConfig>,
    on_panic: Option<PanicHandler>,
    clock: Option<ManualClock>,
    portable: bool,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            workers: 1,
            size: Size::default(),
            enqueue_timeout: Duration::ZERO,
            lead: true,
            tolerance: None,
            threads: ThreadConfig::new(),
            dispatcher: None,
            on_panic: None,
            clock: None,
            portable: false,
        }
    }
}

impl Builder {
    /// How many jobs may run at once, from 1 to 4,096. The default is 1.
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = workers;
        self
    }

    /// How many jobs may be pending. The default is 16 million, and more than
    /// [`MAX_CAPACITY`](super::MAX_CAPACITY) counts as that, so `usize::MAX` asks for the most.
    /// Memory is only taken as jobs need it.
    pub fn capacity(mut self, jobs: usize) -> Self {
        self.size.capacity = jobs;
        self
    }

    /// Allocates room for this many pending jobs at the start, up to the capacity.
    pub fn preallocate(mut self, jobs: usize) -> Self {
        self.size.preallocated = jobs;
        self
    }

    /// How long scheduling waits for room when the scheduler is full. By default it does not wait.
    /// `Duration::MAX` waits until there is room or the scheduler shuts down. A job that schedules
    /// waits too, and keeps its worker from making room meanwhile.
    pub fn enqueue_timeout(mut self, timeout: Duration) -> Self {
        self.enqueue_timeout = timeout;
        self
    }

    /// Whether to wake early by the measured wake-up delay, at most 100 µs, and spin until the
    /// deadline. On by default. The spinning is held to less than 2% of a core.
    pub fn lead(mut self, enabled: bool) -> Self {
        self.lead = enabled;
        self
    }

    /// Lets jobs run up to this late, so that those with deadlines close together share a wake-up.
    /// Anything above zero turns the lead off. A periodic job is delayed, and skips no tick for it.
    ///
    /// By default there is none, except that a steady stream of more than 10,000 deadlines a second
    /// gets 50 µs. Zero gives each deadline its own wake-up even then.
    pub fn tolerance(mut self, tolerance: Duration) -> Self {
        self.tolerance = Some(tolerance);
        self
    }

    /// The name, priority and CPUs of the threads that run jobs. A `{}` in the name becomes each
    /// thread's number, from 0.
    pub fn worker_threads(mut self, config: ThreadConfig) -> Self {
        self.threads = config;
        self
    }

    /// Keeps time on one thread with these settings, which runs no jobs.
    ///
    /// That costs every job a second wake-up. It is right where busy `SCHED_FIFO` workers would
    /// leave the spare thread no CPU: give the dispatcher the higher priority.
    pub fn dedicated_dispatcher(mut self, config: ThreadConfig) -> Self {
        self.dispatcher = Some(config);
        self
    }

    /// Receives the payload of each panic in a job or in the destructor of its captures, on the
    /// thread where it happened and after the process's panic hook.
    pub fn panic_handler<F>(mut self, handler: F) -> Self
    where
        F: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.on_panic = Some(Arc::new(handler));
        self
    }

    /// Goes by `clock` instead of the real time, sleep futures included. Each job then runs exactly
    /// at its deadline, whatever the tolerance. Only `enqueue_timeout` stays in real time.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.clock = Some(clock.clone());
        self
    }

    /// Uses the driver of macOS and Windows on Linux too, so that it can be tested there.
    #[doc(hidden)]
    pub fn portable_driver(mut self) -> Self {
        self.portable = true;
        self
    }

    /// Starts the scheduler.
    ///
    /// # Errors
    /// `InvalidInput` if the number of workers is out of range, the capacity is zero, or more than
    /// [`MAX_CAPACITY`](super::MAX_CAPACITY) is to be preallocated. Otherwise the system's error,
    /// if it refuses memory, a descriptor, a thread or a thread's setting. Nothing is left running
    /// or open then.
    pub fn build(self) -> io::Result<Scheduler> {
        let workers = self.workers;
        if !(1..=MAX_WORKERS).contains(&workers) {
            let rule = format!("a scheduler needs from 1 to {MAX_WORKERS} workers, not {workers}");
            return Err(invalid(rule));
        }
        let (capacity, preallocated) = self.size.checked::<Job>()?;
        let clock = Clock::new(self.clock.clone().map(|clock| clock.time));
        let driver = self.new_driver(&clock)?;
        let workers_driver = self
            .dispatcher
            .as_ref()
            .map(|_| self.new_driver(&clock))
            .transpose()?;
        let store = JobStore::new(capacity, preallocated, clock, Arc::downgrade(&driver));
        let engine = Arc::new(Engine::new(
            store,
            workers + 1,
            self.enqueue_timeout,
            self.on_panic,
        ));
        let timekeeper = match self.clock {
            Some(_) => Timekeeper::new(preallocated, false, Some(0)),
            None => Timekeeper::new(preallocated, self.lead, self.tolerance.map(nanos)),
        };
        let pool = Pool::new(
            Arc::clone(&engine),
            driver,
            workers_driver,
            workers,
            timekeeper,
        );
        let pool = Arc::new(pool);

        // From here on an error drops the scheduler, which joins the threads that have started.
        let scheduler = Scheduler(Handle { engine });
        if let Some(time) = &scheduler.engine.store.clock.manual {
            // SAFETY: the scheduler keeps the store in place, and its drop begins with `unwatch`.
            unsafe { time.watch(&scheduler.engine.store) };
        }
        let serve = |number| scheduler.spawn(&self.threads, number, &pool, Pool::serve);
        match &self.dispatcher {
            // It starts first, since it is the one that tells the workers to leave.
            Some(config) => scheduler.spawn(config, workers, &pool, Pool::keep_time)?,
            None => serve(workers)?,
        }
        (0..workers).try_for_each(serve)?;
        Ok(scheduler)
    }

    fn new_driver(&self, clock: &Clock) -> io::Result<Arc<dyn Driver>> {
        match &clock.manual {
            Some(time) => Ok(Arc::new(VirtualDriver::new(Arc::clone(time)))),
            None if self.portable => Ok(Arc::new(PortableDriver::default())),
            None => driver::native(),
        }
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("workers", &self.workers)
            .field("size", &self.size)
            .field("enqueue_timeout", &self.enqueue_timeout)
            .field("lead", &self.lead)
            .field("tolerance", &self.tolerance)
            .field("threads", &self.threads)
            .field("dispatcher", &self.dispatcher)
            .field("clock", &self.clock)
            .finish_non_exhaustive()
    }
}
