//! One round of dispatching for a pool: file the inbox, gather what is due, and set the timer.

use super::coalescing::Coalescing;
use super::dispatcher::{BUDGET, Dispatcher, Next};
use super::driver::Driver;
use super::early_wake::{EarlyWake, WaitStep};
use super::heap::HeapEntry;
use crate::sync::spin_loop;
use crate::timer::clock::NEVER;
use crate::timer::store::job_store::JobStore;
use crate::timer::store::slot::Lane;

/// How closely to keep to deadlines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Precision {
    pub(crate) lead: bool,
    /// How many nanoseconds after a deadline to wake for it. With `None`, that depends on how
    /// dense the deadlines are.
    pub(crate) tolerance: Option<u64>,
}

impl Precision {
    /// Neither early nor late.
    pub(crate) const EXACT: Self = Self {
        lead: false,
        tolerance: Some(0),
    };
}

impl Default for Precision {
    fn default() -> Self {
        Self {
            lead: true,
            tolerance: None,
        }
    }
}

/// How the pool's ready queue stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ready {
    Empty,
    Some,
    /// Jobs stay in the heap, and the pool sees to it that another round follows.
    Full,
}

/// What a round has found due.
pub(crate) struct Due {
    pub(crate) jobs: Vec<HeapEntry>,
    pub(crate) wakers: Vec<HeapEntry>,
}

pub(crate) struct Timekeeper {
    pub(crate) due: Due,
    dispatcher: Dispatcher,
    early_wake: EarlyWake,
    coalescing: Coalescing,
    tolerance: Option<u64>,
    /// The times that the driver was last armed with.
    armed: [u64; 2],
    /// How long the jobs that are due may have been held back on purpose.
    pub(crate) grace: u64,
}

impl Timekeeper {
    pub(crate) fn new(preallocated: u32, Precision { lead, tolerance }: Precision) -> Self {
        Self {
            due: Due {
                jobs: Vec::with_capacity(BUDGET),
                wakers: Vec::new(),
            },
            dispatcher: Dispatcher::new(preallocated),
            early_wake: EarlyWake::new(lead && tolerance.unwrap_or(0) == 0),
            coalescing: Coalescing::default(),
            tolerance,
            armed: [NEVER; 2],
            grace: 0,
        }
    }

    /// Adds to `due`, after a spin if something nearly is, and sets the alarm for the rest. Returns
    /// whether all is in order until the alarm.
    pub(crate) fn round<T>(
        &mut self,
        store: &JobStore<T>,
        driver: &dyn Driver,
        just_woken: bool,
        ready: Ready,
    ) -> bool {
        let lanes: &[Lane] = match ready {
            Ready::Full => &[Lane::Wakers],
            Ready::Empty | Ready::Some => &[Lane::Wakers, Lane::Jobs],
        };
        store.inbox.stay_awake();
        let chores_left = self.dispatcher.collect(store);
        let mut now = match just_woken {
            true => self.wake_up(driver),
            false => driver.now(),
        };
        self.grace = self.tolerance.unwrap_or_else(|| self.coalescing.grace(now));
        loop {
            let Some(deadline) = self.gather(store, lanes, now).filter(|_| !chores_left) else {
                return false;
            };
            let idle = ready == Ready::Empty && self.due_count() == 0;
            let (step, then) = self.plan(now, deadline, idle);
            let mut lanes = lanes.iter();
            if let WaitStep::SleepUntil(time) = step {
                self.arm(driver, now, [time, then]);
                return lanes.all(|&lane| store.inbox.set_alarm(lane, deadline));
            } else if lanes.any(|&lane| store.inbox.has_before(lane, deadline + 1)) {
                return false;
            }
            // One step of the spin at a time, so that a cancelled or postponed job ends it.
            spin_loop();
            let before = std::mem::replace(&mut now, driver.now());
            self.early_wake.spun(now - before);
        }
    }

    /// Does what can be done before a deadline, and counts that as part of the wake-up's delay.
    /// Returns the time afterwards.
    fn wake_up(&mut self, driver: &dyn Driver) -> u64 {
        let mut now = driver.now();
        if let Some(delay) = now.checked_sub(self.armed[0]) {
            self.coalescing.woke_late_by(delay);
        }
        let second = self.dispatcher.second();
        if let Some(time) = second.and_then(|next| self.early_wake.look_ahead(now, next)) {
            self.arm(driver, now, [time, NEVER]);
            now = driver.now();
        }
        self.early_wake.woke(now);
        now
    }

    /// Adds what is due at `now`, and returns the next deadline if that is known.
    fn gather<T>(&mut self, store: &JobStore<T>, lanes: &[Lane], now: u64) -> Option<u64> {
        let (mut earliest, before) = (Some(NEVER), self.due_count());
        for &lane in lanes {
            let due = match lane {
                Lane::Jobs => &mut self.due.jobs,
                Lane::Wakers => &mut self.due.wakers,
            };
            let mut budget = BUDGET;
            earliest = loop {
                match self.dispatcher.next(store, lane, now, &mut budget) {
                    Next::Due(entry) => due.push(entry),
                    Next::At(deadline) => break earliest.map(|other| other.min(deadline)),
                    Next::Unsettled => break None,
                }
            };
        }
        self.coalescing.served(now, self.due_count() - before);
        earliest
    }

    /// How to wait for `deadline`, and the time of the wake-up after that if it can be foreseen.
    fn plan(&mut self, now: u64, deadline: u64, may_spin: bool) -> (WaitStep, u64) {
        let late = match self.tolerance {
            _ if deadline == NEVER => None,
            Some(0) => None,
            Some(tolerance) => Some([deadline.saturating_add(tolerance), NEVER]),
            None => (self.coalescing).shared_wake_ups(deadline, self.dispatcher.heaps()),
        };
        match late {
            Some([time, then]) => {
                self.early_wake.forget_sleep();
                (WaitStep::SleepUntil(time), then)
            }
            None => (self.early_wake.plan(now, deadline, may_spin), NEVER),
        }
    }

    fn arm(&mut self, driver: &dyn Driver, now: u64, times: [u64; 2]) {
        // A timer that has gone off is as good as disarmed.
        let pending = self.armed.map(|time| if time > now { time } else { NEVER });
        if times != pending {
            driver.arm(times[0], times[1]);
        }
        self.armed = times;
    }

    fn due_count(&self) -> usize {
        self.due.jobs.len() + self.due.wakers.len()
    }
}
