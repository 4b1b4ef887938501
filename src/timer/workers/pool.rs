//! What the scheduler's threads do.
//!
//! By default there is one thread more than there are permits to run jobs, and all the idle ones
//! wait on the same epoll. The one that wakes plays the dispatcher for a round, and then runs what
//! was due itself, so a job costs one wake-up. The spare thread keeps time while the rest are busy.
//! With a dedicated dispatcher, one thread plays every round and the others only run jobs.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::leader::{Leadership, Permits};
use crate::Queue;
use crate::sync::{AtomicBool, MODEL, fence, spin_loop};
use crate::timer::clock::NEVER;
use crate::timer::dispatch::dispatcher::{BUDGET, Dispatcher, Next};
use crate::timer::dispatch::doorbell::Doorbell;
use crate::timer::dispatch::driver::Driver;
use crate::timer::dispatch::early_wake::{EarlyWake, WaitStep};
use crate::timer::dispatch::heap::HeapEntry;
use crate::timer::store::job_store::JobStore;

/// With this many jobs ready the rest stay in the heap, where cancelled ones can be swept away.
const READY_LIMIT: usize = if MODEL { 1 } else { 4 * BUDGET };

/// The jobs that a pool works on.
pub(crate) trait Work {
    type Job;

    fn store(&self) -> &JobStore<Self::Job>;

    /// Claims and runs the job of a due entry on the given thread. Returns whether that left a
    /// deadline in the inbox for which the dispatcher has to be woken.
    fn run(&self, thread: usize, due: HeapEntry) -> bool;
}

/// How closely to keep to deadlines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Precision {
    pub(crate) lead: bool,
    /// How many nanoseconds after a deadline to wake for it.
    pub(crate) tolerance: u64,
}

impl Default for Precision {
    fn default() -> Self {
        Self {
            lead: true,
            tolerance: 0,
        }
    }
}

/// What belongs to the thread that plays the dispatcher.
struct DispatcherState {
    dispatcher: Dispatcher,
    lead: EarlyWake,
    tolerance: u64,
    /// The time that the driver was last armed with.
    armed: u64,
    batch: Vec<HeapEntry>,
}

/// Where the workers wait when they take no turns as the dispatcher.
struct IdleWorkers<D> {
    driver: Arc<D>,
    doorbell: Doorbell,
}

pub(crate) struct Pool<W, D> {
    work: Arc<W>,
    driver: Arc<D>,
    idle_workers: Option<IdleWorkers<D>>,
    state: Leadership<DispatcherState>,
    ready: Queue<HeapEntry>,
    permits: Permits,
    /// The dispatcher has stopped at `READY_LIMIT`, and the workers have to wake it.
    stalled: AtomicBool,
}

impl<W: Work, D: Driver + 'static> Pool<W, D> {
    /// `driver` is what the store's doorbell wakes. A `idle_workers` makes the dispatcher dedicated.
    pub(crate) fn new(
        work: Arc<W>,
        driver: Arc<D>,
        idle_workers: Option<Arc<D>>,
        workers: usize,
        preallocated: u32,
        Precision { lead, tolerance }: Precision,
    ) -> Self {
        let idle_workers = idle_workers.map(|driver| {
            let doorbell = Doorbell::default();
            doorbell.arm();
            IdleWorkers { driver, doorbell }
        });
        let state = DispatcherState {
            dispatcher: Dispatcher::new(preallocated),
            lead: EarlyWake::new(lead && tolerance == 0),
            tolerance,
            armed: NEVER,
            batch: Vec::with_capacity(BUDGET),
        };
        Self {
            work,
            driver,
            idle_workers,
            state: Leadership::new(state),
            ready: Queue::with_capacity(if MODEL { 0 } else { 2 * READY_LIMIT }),
            permits: Permits::new(workers),
            stalled: AtomicBool::new(false),
        }
    }

    /// The life of a thread that runs jobs.
    pub(crate) fn serve(&self, thread: usize) {
        let (driver, doorbell) = self.workers_wait_on();
        self.until_finished(driver, doorbell, || {
            let mut just_woken = true;
            loop {
                let round_owed = self.idle_workers.is_none() && self.dispatch(just_woken);
                if !self.run_ready(thread, round_owed) && !round_owed {
                    break;
                }
                just_woken = false;
            }
        });
    }

    /// The life of a dedicated dispatcher.
    pub(crate) fn keep_time(&self) {
        let (idle_workers, workers) = self.workers_wait_on();
        self.until_finished(&self.driver, &self.work.store().doorbell, || {
            let (mut just_woken, mut round_owed) = (true, true);
            while round_owed {
                round_owed = self.dispatch(std::mem::take(&mut just_woken));
                if self.has_ready() && self.permits.any_left() {
                    workers.ring(|| idle_workers.wake());
                }
            }
        });
        idle_workers.wake();
    }

    fn workers_wait_on(&self) -> (&D, &Doorbell) {
        match &self.idle_workers {
            Some(idle_workers) => (&idle_workers.driver, &idle_workers.doorbell),
            None => (&self.driver, &self.work.store().doorbell),
        }
    }

    /// Does `chores` after each wake-up, until the last job is gone. Then wakes the next to leave.
    fn until_finished(&self, driver: &D, doorbell: &Doorbell, chores: impl Fn()) {
        while !self.work.store().slab.header().is_finished() {
            driver.wait();
            doorbell.arm();
            chores();
        }
        driver.wake();
    }

    /// Whether jobs are ready. The fence pairs with itself on other threads: between queueing jobs
    /// and looking for a permit or a doorbell's answer, and between giving back a permit or
    /// answering and looking for jobs. So no job is left with nobody to run it.
    fn has_ready(&self) -> bool {
        fence(SeqCst);
        !self.ready.is_empty()
    }

    /// Runs ready jobs, if there are any and a permit is free. Returns whether it did.
    fn run_ready(&self, thread: usize, round_owed: bool) -> bool {
        if !(self.has_ready() && self.permits.try_take()) {
            return false;
        }
        let store = self.work.store();
        // A job may take any time, so whatever else is to be done goes to another thread first.
        if round_owed {
            store.wake_dispatcher();
        }
        while let Some(due) = self.ready.pop() {
            if self.permits.any_left() && !self.ready.is_empty() {
                let (driver, doorbell) = self.workers_wait_on();
                doorbell.ring(|| driver.wake());
            }
            if self.stalled.load(Relaxed) && 2 * self.ready.len() < READY_LIMIT {
                store.wake_dispatcher();
            }
            if self.work.run(thread, due) {
                match self.idle_workers {
                    Some(_) => store.wake_dispatcher(),
                    // This thread plays the next round, which saves a periodic job a wake-up.
                    None => break,
                }
            }
        }
        self.permits.give_back();
        // Partner: `has_ready` after a stall. One side sees that the queue has run dry.
        if self.idle_workers.is_some() && !self.has_ready() && self.stalled.load(Relaxed) {
            store.wake_dispatcher();
        }
        true
    }

    /// Plays a round as the dispatcher, if nobody else is. Returns whether another is owed.
    fn dispatch(&self, just_woken: bool) -> bool {
        self.state.lead(|state| {
            let store = self.work.store();
            store.inbox.stay_awake();
            let chores_left = state.dispatcher.collect(store);
            let now = match just_woken {
                true => self.wake_up(state),
                false => self.driver.now(),
            };
            let backed_up = self.ready.len();
            let stalled = backed_up >= READY_LIMIT;
            self.stalled.store(stalled, Relaxed);
            if stalled {
                return chores_left || !self.has_ready();
            }
            let settled = self.gather(state, now, chores_left, backed_up == 0);
            if !state.batch.is_empty() {
                self.ready.push_batch(state.batch.drain(..));
            }
            !settled
        })
    }

    /// Does what can be done before a deadline, and counts that as part of the wake-up's delay.
    /// Returns the time afterwards.
    fn wake_up(&self, state: &mut DispatcherState) -> u64 {
        let mut now = self.driver.now();
        let second = state.dispatcher.second();
        if let Some(time) = second.and_then(|next| state.lead.look_ahead(now, next)) {
            self.arm(state, now, time);
            now = self.driver.now();
        }
        state.lead.woke(now);
        now
    }

    /// Fills the batch with what is due, after a spin if that is nearly so, and sets the alarm for
    /// the rest. Returns whether all is in order until the alarm.
    fn gather(
        &self,
        state: &mut DispatcherState,
        mut now: u64,
        chores_left: bool,
        idle: bool,
    ) -> bool {
        let store = self.work.store();
        let mut budget = BUDGET;
        loop {
            let deadline = match state.dispatcher.next(store, now, &mut budget) {
                Next::Due(entry) => {
                    state.batch.push(entry);
                    continue;
                }
                Next::At(deadline) if !chores_left => deadline,
                Next::At(_) | Next::Unsettled => return false,
            };
            match state
                .lead
                .plan(now, deadline, idle && state.batch.is_empty())
            {
                WaitStep::SleepUntil(time) => {
                    self.arm(state, now, time.saturating_add(state.tolerance));
                    return store.inbox.set_alarm(deadline);
                }
                // One step at a time, so that a cancelled or postponed job ends the spin.
                WaitStep::Spin if !store.inbox.has_before(deadline.saturating_add(1)) => {
                    spin_loop();
                    let before = std::mem::replace(&mut now, self.driver.now());
                    state.lead.spun(now - before);
                }
                WaitStep::Spin => return false,
            }
        }
    }

    fn arm(&self, state: &mut DispatcherState, now: u64, time: u64) {
        // A timer that has gone off is as good as disarmed.
        let current = if state.armed > now {
            state.armed
        } else {
            NEVER
        };
        if time != current {
            self.driver.arm(time);
        }
        state.armed = time;
    }
}
