//! What the scheduler's threads do.
//!
//! By default there is one thread more than there are permits to run jobs, and all the idle ones
//! wait on the same driver. The one that wakes is the dispatcher for a round, and then runs what
//! was due itself, so a job costs one wake-up. The spare thread keeps time while the rest are busy.
//! With a dedicated dispatcher, one thread does every round and the others only run jobs.
//!
//! Due jobs pass through the ready queue. Due wakers do not: the thread that finds them calls them
//! after its round, without a permit.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::leader::{Leadership, Permits};
#[cfg(all(test, loom))]
use crate::models::timer::ready_queue::{Consumer, Producer, Queue};
use crate::sync::{AtomicBool, MODEL, fence};
use crate::timer::dispatch::dispatcher::BUDGET;
use crate::timer::dispatch::doorbell::Doorbell;
use crate::timer::dispatch::driver::Driver;
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::dispatch::timekeeper::{Ready, Timekeeper};
use crate::timer::store::job_store::JobStore;
use crate::timer::store::key::Key;
use crate::timer::store::slab::SetAside;
#[cfg(not(all(test, loom)))]
use crate::{Consumer, Producer, Queue};

/// With this many jobs ready the rest stay in the heap, where cancelled ones can be swept away.
const READY_LIMIT: usize = if MODEL { 1 } else { 4 * BUDGET };

/// How many jobs ahead of its turn a slot is fetched.
const PREFETCH_DISTANCE: usize = 4;

/// The jobs that a pool works on.
pub(crate) trait Work {
    type Job;

    fn store(&self) -> &JobStore<Self::Job>;

    /// Claims and runs the job of a due entry, on the thread of `batch`. Returns whether that left
    /// a deadline in the inbox for which the dispatcher has to be woken.
    fn run(&self, due: HeapEntry, batch: &mut SetAside) -> bool;

    /// Says how long the jobs that come next may have been held back on purpose.
    fn set_grace(&self, _nanos: u64) {}
}

/// Where the workers wait when they take no turns as the dispatcher.
struct IdleWorkers {
    driver: Arc<dyn Driver>,
    doorbell: Doorbell,
}

/// A job in the ready queue.
#[derive(Clone, Copy)]
struct ReadyJob {
    due: HeapEntry,
    /// A job a little further back, whose slot is worth fetching meanwhile.
    later: Key,
}

/// What each of the pool's threads has to itself.
struct PoolThread {
    number: usize,
    ready: Consumer<ReadyJob>,
    wakers: Vec<HeapEntry>,
}

impl PoolThread {
    /// Whether jobs are ready. The fence pairs with itself on other threads: between queueing jobs
    /// and looking for a permit, and between giving back a permit and looking for jobs. So no job
    /// is left with nobody to run it.
    fn has_ready(&self) -> bool {
        fence(SeqCst);
        !self.ready.is_empty()
    }
}

pub(crate) struct Pool<W: Work> {
    work: Arc<W>,
    driver: Arc<dyn Driver>,
    idle_workers: Option<IdleWorkers>,
    leader: Leadership<(Timekeeper, Producer<ReadyJob>)>,
    /// Each thread has a clone.
    ready: Consumer<ReadyJob>,
    permits: Permits,
    /// The dispatcher has stopped at `READY_LIMIT`, and the workers have to wake it.
    stalled: AtomicBool,
}

impl<W: Work> Pool<W> {
    /// `driver` is the one that the store wakes. With a `workers_driver` the dispatcher is
    /// dedicated.
    pub(crate) fn new(
        work: Arc<W>,
        driver: Arc<dyn Driver>,
        workers_driver: Option<Arc<dyn Driver>>,
        workers: usize,
        timekeeper: Timekeeper,
    ) -> Self {
        let idle_workers = workers_driver.map(|driver| {
            let doorbell = Doorbell::default();
            doorbell.arm();
            IdleWorkers { driver, doorbell }
        });
        let (producer, ready) = Queue::with_capacity(2 * READY_LIMIT).split();
        Self {
            work,
            driver,
            idle_workers,
            leader: Leadership::new((timekeeper, producer)),
            ready,
            permits: Permits::new(workers),
            stalled: AtomicBool::new(false),
        }
    }

    /// The life of a thread that runs jobs.
    pub(crate) fn serve(&self, number: usize) {
        let ((driver, doorbell), thread) = (self.workers_wait_on(), &mut self.thread(number));
        self.until_finished(driver, doorbell, || {
            let mut just_woken = true;
            loop {
                let round_owed = self.idle_workers.is_none() && self.dispatch(thread, just_woken);
                self.call_wakers(thread);
                if !self.run_ready(thread, round_owed) && !round_owed {
                    break;
                }
                just_woken = false;
            }
        });
    }

    /// The life of a dedicated dispatcher.
    pub(crate) fn keep_time(&self, number: usize) {
        let thread = &mut self.thread(number);
        self.until_finished(&*self.driver, &self.work.store().doorbell, || {
            let (mut just_woken, mut round_owed) = (true, true);
            while round_owed {
                round_owed = self.dispatch(thread, std::mem::take(&mut just_woken));
                if thread.has_ready() && self.permits.any_left() {
                    self.wake_worker();
                }
                self.call_wakers(thread);
            }
        });
        self.workers_wait_on().0.wake();
    }

    fn thread(&self, number: usize) -> PoolThread {
        PoolThread {
            number,
            ready: self.ready.clone(),
            wakers: Vec::new(),
        }
    }

    fn workers_wait_on(&self) -> (&dyn Driver, &Doorbell) {
        match &self.idle_workers {
            Some(idle) => (&*idle.driver, &idle.doorbell),
            None => (&*self.driver, &self.work.store().doorbell),
        }
    }

    fn wake_worker(&self) {
        let (driver, doorbell) = self.workers_wait_on();
        doorbell.ring(|| driver.wake());
    }

    /// Does `chores` after each wake-up, until the last job is gone. Then wakes the next to leave.
    fn until_finished(&self, driver: &dyn Driver, doorbell: &Doorbell, mut chores: impl FnMut()) {
        while !self.work.store().slab.header().is_finished() {
            driver.wait();
            doorbell.arm();
            chores();
        }
        driver.wake();
    }

    /// Runs ready jobs, if there are any and a permit is free. Returns whether it did.
    fn run_ready(&self, thread: &mut PoolThread, round_owed: bool) -> bool {
        if !(thread.has_ready() && self.permits.try_take()) {
            return false;
        }
        let store = self.work.store();
        // A job may take any time, so whatever else is to be done goes to another thread first.
        if round_owed {
            store.wake_dispatcher();
        }
        let mut batch = SetAside::new(thread.number);
        while let Some(ReadyJob { due, later }) = thread.ready.pop() {
            store.prefetch(later);
            if thread.ready.is_empty() {
                // Partner: `has_ready` after a stall. Either the dispatcher sees that the queue has
                // run dry, or the load below sees the stall.
                fence(SeqCst);
            } else if self.permits.any_left() {
                self.wake_worker();
            }
            if self.stalled.load(Relaxed) && 2 * thread.ready.len() < READY_LIMIT {
                store.wake_dispatcher();
            }
            if self.work.run(due, &mut batch) {
                match self.idle_workers {
                    Some(_) => store.wake_dispatcher(),
                    // This thread does the next round, which saves a periodic job a wake-up.
                    None => break,
                }
            }
        }
        self.permits.give_back();
        store.release_batch(&mut batch);
        true
    }

    /// Does a round as the dispatcher, if nobody else is, and leaves the due wakers to `thread`.
    /// Returns whether another round is owed.
    fn dispatch(&self, thread: &mut PoolThread, just_woken: bool) -> bool {
        self.leader.lead(|(timekeeper, producer)| {
            let ready = match thread.ready.len() {
                0 => Ready::Empty,
                len if len < READY_LIMIT => Ready::Some,
                _ => Ready::Full,
            };
            self.stalled.store(ready == Ready::Full, Relaxed);
            let settled = timekeeper.round(self.work.store(), &*self.driver, just_woken, ready);
            thread.wakers.append(&mut timekeeper.due.wakers);
            let jobs = &mut timekeeper.due.jobs;
            if let Some(last) = jobs.last() {
                self.work.set_grace(timekeeper.grace);
                producer.push_batch(jobs.iter().enumerate().map(|(position, &due)| {
                    let later = jobs.get(position + PREFETCH_DISTANCE).unwrap_or(last).key;
                    ReadyJob { due, later }
                }));
                jobs.clear();
            }
            !settled || ready == Ready::Full && !thread.has_ready()
        })
    }

    fn call_wakers(&self, thread: &mut PoolThread) {
        let mut batch = SetAside::new(thread.number);
        for due in thread.wakers.drain(..) {
            self.work.run(due, &mut batch);
        }
        self.work.store().release_batch(&mut batch);
    }
}
