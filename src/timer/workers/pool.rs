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
use super::ready_queue::{ReadyJob, ReadyQueue};
use crate::sync::{AtomicBool, MODEL, fence};
use crate::sys::doorbell::Doorbell;
use crate::timer::dispatch::dispatcher::BUDGET;
use crate::timer::dispatch::driver::Driver;
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::dispatch::lead::spin_until;
use crate::timer::dispatch::timekeeper::Timekeeper;
use crate::timer::store::job_store::JobStore;

/// Further due jobs stay with the dispatcher, where cancelled ones can be swept away.
const READY_LIMIT: usize = if MODEL { 1 } else { 4 * BUDGET };

/// How many jobs ahead of its turn a slot is fetched.
const PREFETCH_DISTANCE: usize = 4;

/// The jobs that a pool works on.
pub(crate) trait Work {
    type Job;
    type Queue: ReadyQueue;

    fn store(&self) -> &JobStore<Self::Job>;

    /// Claims and runs the job of a due entry, on the `thread` of that number. It may have been
    /// held back on purpose for `grace`. Returns whether that left a deadline in the inbox for
    /// which the dispatcher has to be woken.
    fn run(&self, due: HeapEntry, grace: u64, thread: usize) -> bool;
}

/// What each of the pool's threads has to itself.
struct PoolThread {
    number: usize,
    wakers: Vec<HeapEntry>,
    /// Its last reading of the clock.
    now: u64,
}

/// Where the workers wait when they take no turns as the dispatcher.
struct IdleWorkers {
    driver: Arc<dyn Driver>,
    doorbell: Doorbell,
}

pub(crate) struct Pool<W: Work> {
    work: Arc<W>,
    driver: Arc<dyn Driver>,
    idle_workers: Option<IdleWorkers>,
    leader: Leadership<Timekeeper>,
    ready: W::Queue,
    permits: Permits,
    /// The dispatcher has due jobs beyond `READY_LIMIT`, and the workers have to wake it.
    stalled: AtomicBool,
    /// The nanoseconds of spinning that the lead has yet to pay for. It orders nothing.
    spun: portable_atomic::AtomicU64,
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
        Self {
            work,
            driver,
            idle_workers,
            leader: Leadership::new(timekeeper),
            ready: W::Queue::with_capacity(2 * READY_LIMIT),
            permits: Permits::new(workers),
            stalled: AtomicBool::new(false),
            spun: 0.into(),
        }
    }

    /// The life of a thread that runs jobs.
    pub(crate) fn serve(&self, number: usize) {
        self.until_finished(number, self.workers_wait_on(), |thread| {
            let round_owed = self.idle_workers.is_none() && self.dispatch(thread);
            self.call_wakers(thread);
            self.run_ready(thread, round_owed) || round_owed
        });
    }

    /// The life of a dedicated dispatcher.
    pub(crate) fn keep_time(&self, number: usize) {
        let own = (&*self.driver, &self.work.store().doorbell);
        self.until_finished(number, own, |thread| {
            let round_owed = self.dispatch(thread);
            if self.has_ready() && self.permits.any_left() {
                self.wake_worker();
            }
            self.call_wakers(thread);
            round_owed
        });
        self.workers_wait_on().0.wake();
    }

    /// Whether jobs are ready. The fence is its own partner on other threads: between queueing jobs
    /// and looking for a permit, and between giving back a permit and looking for jobs. So no job
    /// is left with nobody to run it.
    fn has_ready(&self) -> bool {
        fence(SeqCst);
        !self.ready.is_empty()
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

    /// After each wake-up, does `chores` for as long as they say that more are left. When the last
    /// job is gone, wakes the next thread to leave.
    fn until_finished(
        &self,
        number: usize,
        (driver, doorbell): (&dyn Driver, &Doorbell),
        chores: impl Fn(&mut PoolThread) -> bool,
    ) {
        let (wakers, now) = (Vec::new(), 0);
        let mut thread = PoolThread {
            number,
            wakers,
            now,
        };
        while !self.work.store().slab.is_finished() {
            driver.wait();
            doorbell.arm();
            while chores(&mut thread) {}
        }
        driver.wake();
    }

    /// Runs ready jobs, if there are any and a permit is free. Returns whether it did.
    fn run_ready(&self, thread: &mut PoolThread, round_owed: bool) -> bool {
        if !(self.has_ready() && self.permits.try_take()) {
            return false;
        }
        let store = self.work.store();
        // A job may take any time, so whatever else is to be done goes to another thread first.
        if round_owed {
            store.wake_dispatcher();
        }
        while let Some(ReadyJob { due, grace, later }) = self.ready.pop() {
            store.slab.prefetch(later.index());
            if self.ready.is_empty() {
                // Partner: `has_ready` after a stall. Either the dispatcher sees that the queue has
                // run dry, or the load below sees the stall.
                fence(SeqCst);
                if self.stalled.load(Relaxed) {
                    store.wake_dispatcher();
                }
            } else if self.permits.any_left() {
                self.wake_worker();
            }
            self.await_deadline(due, &mut thread.now);
            if self.work.run(due, grace, thread.number) {
                match self.idle_workers {
                    Some(_) => store.wake_dispatcher(),
                    // This thread does the next round, which saves a periodic job a wake-up.
                    None => break,
                }
            }
        }
        self.permits.give_back();
        true
    }

    /// Spins out what is left of the lead, by which an entry may have been dispatched early.
    #[inline]
    fn await_deadline(&self, due: HeapEntry, now: &mut u64) {
        if due.when > *now {
            let spun;
            (*now, spun) = spin_until(due.when, || self.driver.now());
            self.spun.fetch_add(spun, Relaxed);
        }
    }

    /// Does a round as the dispatcher, if nobody else is, and leaves the due wakers to `thread`.
    /// Returns whether another round is owed.
    fn dispatch(&self, thread: &mut PoolThread) -> bool {
        self.leader.lead(|timekeeper| {
            timekeeper.lead.pay_for_spin(self.spun.swap(0, Relaxed));
            let settled = timekeeper.round(self.work.store(), &*self.driver, &mut thread.wakers);
            let (jobs, grace) = (&mut timekeeper.due, timekeeper.grace);
            if let Some(last) = jobs.back() {
                let count = jobs.len().min(READY_LIMIT.saturating_sub(self.ready.len()));
                (self.ready).push_batch(jobs.range(..count).enumerate().map(|(position, &due)| {
                    let later = jobs.get(position + PREFETCH_DISTANCE).unwrap_or(last).key;
                    ReadyJob { due, grace, later }
                }));
                jobs.drain(..count);
            }
            let stalled = !jobs.is_empty();
            self.stalled.store(stalled, Relaxed);
            !settled || stalled && !self.has_ready()
        })
    }

    fn call_wakers(&self, thread: &mut PoolThread) {
        for due in thread.wakers.drain(..) {
            self.await_deadline(due, &mut thread.now);
            self.work.run(due, 0, thread.number);
        }
    }
}
