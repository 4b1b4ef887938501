//! What the scheduler's threads do.
//!
//! By default there is one thread more than there are permits to run jobs, and all the idle ones
//! wait on the same epoll. The one that wakes plays the dispatcher for a round, and then runs what
//! was due itself, so a job costs one wake-up. The spare thread keeps time while the rest are busy.
//! With a dedicated dispatcher, one thread plays every round and the others only run jobs.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::agenda::Agenda;
use super::clock::NEVER;
use super::dispatcher::{BUDGET, Dispatcher, Next};
use super::driver::{Doorbell, Driver};
use super::heap::Reminder;
use super::lead::{Lead, Plan};
use super::role::{Permits, Role};
use crate::Queue;
use crate::sync::{AtomicBool, MODEL, fence, spin_loop};
use crate::sys::event::Events;

/// With this many jobs ready the rest stay in the heap, where cancelled ones can be swept away.
const READY_LIMIT: usize = if MODEL { 1 } else { 4 * BUDGET };

/// The jobs that a pool works on.
pub(crate) trait Work {
    type Job;

    fn agenda(&self) -> &Agenda<Self::Job>;

    /// Claims and runs the job of a due reminder on the given thread. Returns whether that left a
    /// deadline in the inbox for which the dispatcher has to be woken.
    fn run(&self, thread: usize, due: Reminder) -> bool;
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
struct Desk {
    dispatcher: Dispatcher,
    lead: Lead,
    tolerance: u64,
    /// The time that the driver was last armed with.
    armed: u64,
    batch: Vec<Reminder>,
}

/// Where the workers wait when they take no turns as the dispatcher.
struct Lounge<D> {
    driver: Arc<D>,
    doorbell: Doorbell,
}

pub(crate) struct Pool<W, D> {
    work: Arc<W>,
    driver: Arc<D>,
    lounge: Option<Lounge<D>>,
    desk: Role<Desk>,
    ready: Queue<Reminder>,
    permits: Permits,
    /// The dispatcher has stopped at `READY_LIMIT`, and the workers have to wake it.
    stalled: AtomicBool,
}

impl<W: Work, D: Driver + 'static> Pool<W, D> {
    /// `driver` is what the agenda's doorbell wakes. A `lounge` makes the dispatcher dedicated.
    pub(crate) fn new(
        work: Arc<W>,
        driver: Arc<D>,
        lounge: Option<Arc<D>>,
        workers: usize,
        preallocated: u32,
        Precision { lead, tolerance }: Precision,
    ) -> Self {
        let lounge = lounge.map(|driver| Lounge {
            doorbell: Doorbell::new(Arc::<D>::downgrade(&driver)),
            driver,
        });
        let desk = Desk {
            dispatcher: Dispatcher::new(preallocated),
            lead: Lead::new(lead && tolerance == 0),
            tolerance,
            armed: NEVER,
            batch: Vec::with_capacity(BUDGET),
        };
        Self {
            work,
            driver,
            lounge,
            desk: Role::new(desk),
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
                let round_owed = self.lounge.is_none() && self.dispatch(just_woken);
                if !self.run_ready(thread, round_owed) && !round_owed {
                    break;
                }
                just_woken = false;
            }
        });
    }

    /// The life of a dedicated dispatcher.
    pub(crate) fn keep_time(&self) {
        let (lounge, workers) = self.workers_wait_on();
        self.until_finished(&self.driver, &self.work.agenda().doorbell, || {
            let (mut just_woken, mut round_owed) = (true, true);
            while round_owed {
                round_owed = self.dispatch(std::mem::take(&mut just_woken));
                if self.has_ready() && self.permits.any_left() {
                    workers.ring();
                }
            }
        });
        lounge.wake();
    }

    fn workers_wait_on(&self) -> (&D, &Doorbell) {
        match &self.lounge {
            Some(lounge) => (&lounge.driver, &lounge.doorbell),
            None => (&self.driver, &self.work.agenda().doorbell),
        }
    }

    /// Does `chores` after each wake-up, until the last job is gone. Then wakes the next to leave.
    fn until_finished(&self, driver: &D, doorbell: &Doorbell, chores: impl Fn()) {
        let mut events = Events::with_capacity(2);
        while !self.work.agenda().slab.ledger().is_finished() {
            driver.wait(&mut events);
            doorbell.answer();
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
        let dispatcher = &self.work.agenda().doorbell;
        // A job may take any time, so whatever else is to be done goes to another thread first.
        if round_owed {
            dispatcher.ring();
        }
        while let Some(due) = self.ready.pop() {
            if self.permits.any_left() && !self.ready.is_empty() {
                self.workers_wait_on().1.ring();
            }
            if self.stalled.load(Relaxed) && 2 * self.ready.len() < READY_LIMIT {
                dispatcher.ring();
            }
            if self.work.run(thread, due) {
                match self.lounge {
                    Some(_) => dispatcher.ring(),
                    // This thread plays the next round, which saves a periodic job a wake-up.
                    None => break,
                }
            }
        }
        self.permits.give_back();
        // Partner: `has_ready` after a stall. One side sees that the queue has run dry.
        if self.lounge.is_some() && !self.has_ready() && self.stalled.load(Relaxed) {
            dispatcher.ring();
        }
        true
    }

    /// Plays a round as the dispatcher, if nobody else is. Returns whether another is owed.
    fn dispatch(&self, just_woken: bool) -> bool {
        self.desk.play(|desk| {
            let agenda = self.work.agenda();
            agenda.inbox.stay_awake();
            let chores_left = desk.dispatcher.collect(agenda);
            let now = match just_woken {
                true => self.wake_up(desk),
                false => self.driver.now(),
            };
            let backed_up = self.ready.len();
            let stalled = backed_up >= READY_LIMIT;
            self.stalled.store(stalled, Relaxed);
            if stalled {
                return chores_left || !self.has_ready();
            }
            let settled = self.gather(desk, now, chores_left, backed_up == 0);
            if !desk.batch.is_empty() {
                self.ready.push_batch(desk.batch.drain(..));
            }
            !settled
        })
    }

    /// Does what can be done before a deadline, and counts that as part of the wake-up's delay.
    /// Returns the time afterwards.
    fn wake_up(&self, desk: &mut Desk) -> u64 {
        let mut now = self.driver.now();
        let second = desk.dispatcher.second();
        if let Some(time) = second.and_then(|next| desk.lead.look_ahead(now, next)) {
            self.arm(desk, now, time);
            now = self.driver.now();
        }
        desk.lead.woke(now);
        now
    }

    /// Fills the batch with what is due, after a spin if that is nearly so, and sets the alarm for
    /// the rest. Returns whether all is in order until the alarm.
    fn gather(&self, desk: &mut Desk, mut now: u64, chores_left: bool, idle: bool) -> bool {
        let agenda = self.work.agenda();
        let mut budget = BUDGET;
        loop {
            let deadline = match desk.dispatcher.next(agenda, now, &mut budget) {
                Next::Due(reminder) => {
                    desk.batch.push(reminder);
                    continue;
                }
                Next::At(deadline) if !chores_left => deadline,
                Next::At(_) | Next::Unsettled => return false,
            };
            match desk.lead.plan(now, deadline, idle && desk.batch.is_empty()) {
                Plan::SleepUntil(time) => {
                    self.arm(desk, now, time.saturating_add(desk.tolerance));
                    return agenda.inbox.set_alarm(deadline);
                }
                // One step at a time, so that a cancelled or postponed job ends the spin.
                Plan::Spin if !agenda.inbox.has_before(deadline.saturating_add(1)) => {
                    spin_loop();
                    let before = std::mem::replace(&mut now, self.driver.now());
                    desk.lead.spun(now - before);
                }
                Plan::Spin => return false,
            }
        }
    }

    fn arm(&self, desk: &mut Desk, now: u64, time: u64) {
        // A timer that has gone off is as good as disarmed.
        let current = if desk.armed > now { desk.armed } else { NEVER };
        if time != current {
            self.driver.arm(time);
        }
        desk.armed = time;
    }
}
