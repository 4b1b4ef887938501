//! What a scheduler's handles and threads share: a store of closures, and everything that
//! surrounds running or dropping one.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, OnceLock};
use std::thread::ThreadId;
use std::time::Duration;

use super::job::Job;
use super::pool::Work;
use super::ready_queue::ReadyJob;
use crate::rt::JoinHandle;
use crate::sync::{AtomicU64, CachePadded};
use crate::sys::event_count::EventCount;
use crate::timer::clock::NEVER;
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::error::Refusal;
use crate::timer::observer::Observers;
use crate::timer::report::{Counters, ShutdownReport, Stats};
use crate::timer::store::job_store::JobStore;
use crate::timer::store::key::Key;
use crate::timer::store::slot::{JobKind, JobState, OwnedSlot};
use crate::timer::{current_thread_id, lock};

pub(crate) type PanicHandler = std::sync::Arc<dyn Fn(Box<dyn Any + Send>) + Send + Sync>;

/// What one thread shows the others. Only that thread writes it.
struct WorkerState {
    thread: OnceLock<ThreadId>,
    /// The key of the job that it is running or about to claim. Clearing it is `SeqCst`, as
    /// `run_ended` needs.
    running: AtomicU64,
    runs: AtomicU64,
}

impl WorkerState {
    fn is_caller(&self) -> bool {
        self.thread.get() == Some(&current_thread_id())
    }
}

pub(crate) struct Engine {
    pub(crate) store: JobStore<Job>,
    pub(crate) observers: Observers,
    pub(crate) threads: Mutex<Vec<JoinHandle<()>>>,
    counters: CachePadded<Counters>,
    workers: Box<[CachePadded<WorkerState>]>,
    slot_freed: EventCount,
    run_ended: EventCount,
    enqueue_timeout: Duration,
    on_panic: Option<PanicHandler>,
}

impl Engine {
    pub(crate) fn new(
        store: JobStore<Job>,
        threads: usize,
        enqueue_timeout: Duration,
        on_panic: Option<PanicHandler>,
    ) -> Self {
        let worker = |_| {
            let (running, runs) = (AtomicU64::new(Key::NONE.0), AtomicU64::new(0));
            CachePadded::new(WorkerState {
                thread: OnceLock::new(),
                running,
                runs,
            })
        };
        Self {
            store,
            observers: Observers::default(),
            threads: Mutex::default(),
            counters: CachePadded::default(),
            workers: (0..threads).map(worker).collect(),
            slot_freed: EventCount::default(),
            run_ended: EventCount::default(),
            enqueue_timeout,
            on_panic,
        }
    }

    /// Marks the calling thread as this engine's, so that it never waits for itself.
    pub(crate) fn register_thread(&self, thread: usize) {
        self.workers[thread].thread.get_or_init(current_thread_id);
    }

    /// Takes a slot for a new job. If none is free and the caller `may_wait`, waits for one.
    #[inline]
    pub(crate) fn admit(&self, may_wait: bool) -> Result<OwnedSlot<'_, Job>, Refusal> {
        let admitted = self.store.admit();
        admitted.or_else(|refusal| self.admit_later(refusal, may_wait))
    }

    #[cold]
    fn admit_later(&self, refusal: Refusal, may_wait: bool) -> Result<OwnedSlot<'_, Job>, Refusal> {
        let mut admitted = Err(refusal);
        if refusal == Refusal::Full(()) && may_wait && !self.enqueue_timeout.is_zero() {
            let retry = || match self.store.admit() {
                Err(Refusal::Full(())) => None,
                outcome => Some(outcome),
            };
            admitted = (self.slot_freed.wait(self.enqueue_timeout, retry)).unwrap_or(admitted);
        }
        admitted.inspect_err(|_| _ = self.counters.rejected.fetch_add(1, Relaxed))
    }

    #[inline]
    pub(crate) fn submit(&self, owned: OwnedSlot<'_, Job>, deadline: u64, kind: JobKind) {
        let key = owned.key();
        self.store.submit(owned, deadline, kind);
        self.evict_if_cut_off(key);
    }

    #[inline]
    pub(crate) fn reschedule(&self, key: Key, deadline: u64) -> bool {
        let moved = self.store.reschedule(key, deadline);
        self.evict_if_cut_off(key);
        moved
    }

    #[inline]
    pub(crate) fn cancel(&self, key: Key) -> bool {
        let Some(stopped) = self.store.cancel(key) else {
            return false;
        };
        self.counters.cancelled.fetch_add(1, Relaxed);
        if let Some(owned) = stopped.owned {
            self.discard(owned);
        }
        true
    }

    /// Waits until no other thread is running the job, which must have been cancelled.
    pub(crate) fn wait_for_run(&self, key: Key) {
        if !self.store.has_forked() && self.runs_elsewhere(key) {
            let ended = || (!self.runs_elsewhere(key)).then_some(());
            self.run_ended.wait(Duration::MAX, ended);
        }
    }

    pub(crate) fn runs_elsewhere(&self, key: Key) -> bool {
        // SeqCst, like the swap that ends a run, as `EventCount` requires.
        // Loom cannot see this: `run_ended` sleeps in the kernel, so `EventCount` is modelled apart.
        let runs_it = |worker: &WorkerState| worker.running.load(SeqCst) == key.0;
        (self.workers.iter()).any(|worker| runs_it(worker) && !worker.is_caller())
    }

    /// Refuses new jobs, drops those that are periodic or due after `cutoff()`, and joins the
    /// threads unless the caller is one of them.
    pub(crate) fn shut_down(&self, cutoff: impl FnOnce() -> u64) -> ShutdownReport {
        if self.store.has_forked() {
            // The jobs and the threads are the parent's.
            return self.shutdown_report();
        }
        self.store.close(cutoff);
        self.slot_freed.notify();
        for (owned, state) in self.store.evict_all() {
            self.discard_evicted(owned, state);
        }
        if !self.workers.iter().any(|worker| worker.is_caller()) {
            // The lock keeps a second caller here until the threads are gone.
            for thread in lock(&self.threads).drain(..) {
                // User code cannot end a thread, and a panic of ours has been printed.
                let _ = thread.join();
            }
        }
        self.shutdown_report()
    }

    pub(crate) fn shutdown_report(&self) -> ShutdownReport {
        ShutdownReport {
            never_ran: self.counters.never_ran.load(Relaxed),
            periodic_ended: self.counters.periodic_ended.load(Relaxed),
        }
    }

    pub(crate) fn stats(&self) -> Stats {
        let runs = self.workers.iter().map(|worker| worker.runs.load(Relaxed));
        let (slab, counters) = (&self.store.slab, &self.counters);
        Stats {
            pending: slab.len().into(),
            run: runs.sum(),
            cancelled: counters.cancelled.load(Relaxed),
            rejected: counters.rejected.load(Relaxed),
            panicked: counters.panicked.load(Relaxed),
            missed_ticks: counters.missed_ticks.load(Relaxed),
        }
    }

    #[inline]
    fn evict_if_cut_off(&self, key: Key) {
        if let Some((owned, state)) = self.store.evict(key) {
            self.discard_evicted(owned, state);
        }
    }

    #[cold]
    fn discard_evicted(&self, owned: OwnedSlot<'_, Job>, state: JobState) {
        // Counted while the slot still keeps the threads alive, so that every report has it.
        match state.repeats() {
            true => self.counters.periodic_ended.fetch_add(1, Relaxed),
            false => self.counters.never_ran.fetch_add(1, Relaxed),
        };
        self.discard(owned);
    }

    #[inline]
    fn discard(&self, owned: OwnedSlot<'_, Job>) {
        let job = self.store.vacate(owned);
        self.slot_freed.notify();
        self.contain(|| drop(job));
    }

    /// Runs user code, and reports a panic instead of passing it on.
    #[inline]
    fn contain<R>(&self, user_code: impl FnOnce() -> R) -> Option<R> {
        let outcome = catch_unwind(AssertUnwindSafe(user_code));
        outcome.map_err(|payload| self.report_panic(payload)).ok()
    }

    #[cold]
    fn report_panic(&self, payload: Box<dyn Any + Send>) {
        self.counters.panicked.fetch_add(1, Relaxed);
        let handle = || self.on_panic.iter().zip([payload]).for_each(|(f, p)| f(p));
        // The handler may panic, and so may dropping a payload, and dropping that one's payload.
        // Only a chain that seems to have no end is leaked.
        let mut outcome = catch_unwind(AssertUnwindSafe(handle));
        for _ in 0..16 {
            outcome = outcome.or_else(|payload| catch_unwind(AssertUnwindSafe(|| drop(payload))));
        }
        std::mem::forget(outcome);
    }

    /// Runs `body` for a job that was due at `due`, and tells the observers if there are any.
    #[inline]
    fn observed<R>(&self, due: u64, body: impl FnOnce() -> R) -> Option<R> {
        let start = self.observers.any().then(|| self.store.clock.now());
        let outcome = self.contain(body);
        if let Some(start) = start {
            let (lateness, run_time) = (start.saturating_sub(due), self.store.clock.now() - start);
            self.contain(|| self.observers.tell(lateness, run_time));
        }
        outcome
    }

    /// Runs one tick. Returns whether the dispatcher has to hear of the next.
    fn run_tick(&self, mut owned: OwnedSlot<'_, Job>, due: u64, grace: u64) -> bool {
        let key = owned.key();
        let next = owned.value(|job| {
            let job = job.as_mut().ok()?.as_repeating()?;
            let tick = job.cadence.begin(due, self.store.clock.now(), grace);
            if tick.missed() > 0 {
                self.counters.missed_ticks.fetch_add(tick.missed(), Relaxed);
            }
            self.observed(due, || (job.body)(&tick))?;
            (!tick.is_stopped()).then(|| job.cadence.end(&tick, self.store.clock.now(), grace))
        });
        if next.is_none() {
            // It ends as if it had been cancelled during the run.
            let _ = self.store.cancel(key);
        }
        match self.store.resume(owned, next.unwrap_or(NEVER)) {
            Ok(wake_dispatcher) => {
                self.evict_if_cut_off(key);
                wake_dispatcher
            }
            Err(owned) => {
                self.discard(owned);
                false
            }
        }
    }
}

impl Work for Engine {
    type Job = Job;
    type Queue = crate::Queue<ReadyJob>;

    fn store(&self) -> &JobStore<Job> {
        &self.store
    }

    #[inline]
    fn run(&self, due: HeapEntry, grace: u64, thread: usize) -> bool {
        let worker = &self.workers[thread];
        // The claim publishes this to a `cancel` that comes too late.
        worker.running.store(due.key.0, Relaxed);
        let mut wake_dispatcher = false;
        if let Some((owned, state)) = self.store.claim(due) {
            worker.runs.store(worker.runs.load(Relaxed) + 1, Relaxed);
            if state.repeats() {
                wake_dispatcher = self.run_tick(owned, state.deadline, grace);
            } else {
                // The capacity is freed first, so that a job can always schedule its successor.
                let job = self.store.vacate(owned);
                self.slot_freed.notify();
                self.observed(state.deadline, || job.run());
            }
        }
        // A swap for the same reason as in `Inbox::set_alarm`.
        // Loom cannot see this: as in `runs_elsewhere`.
        worker.running.swap(Key::NONE.0, SeqCst);
        self.run_ended.notify();
        wake_dispatcher
    }
}
