//! One round of dispatching for a pool: file the inbox, gather what is due, and set the timer.
//!
//! With a lead, the timer is set early and a job counts as due that much sooner. The thread that
//! is to run it spins for the rest, when all else has been done.

use super::coalescing::Coalescing;
use super::dispatcher::{BUDGET, Dispatcher, Next};
use super::driver::Driver;
use super::heap::{Heap, HeapEntry};
use super::lead::Lead;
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

pub(crate) struct Timekeeper {
    /// What a round has found due, for each lane.
    pub(crate) due: [Vec<HeapEntry>; 2],
    /// How long that may have been held back on purpose.
    pub(crate) grace: u64,
    pub(crate) lead: Lead,
    dispatcher: Dispatcher,
    coalescing: Coalescing,
    tolerance: Option<u64>,
    /// The time that the driver was last armed with, and the deadline for which it was.
    armed: u64,
    armed_for: u64,
}

impl Timekeeper {
    pub(crate) fn new(preallocated: u32, Precision { lead, tolerance }: Precision) -> Self {
        Self {
            due: [BUDGET, 0].map(Vec::with_capacity),
            grace: 0,
            lead: Lead::new(lead && tolerance.unwrap_or(0) == 0),
            dispatcher: Dispatcher::new(preallocated),
            coalescing: Coalescing::default(),
            tolerance,
            armed: NEVER,
            armed_for: NEVER,
        }
    }

    /// Adds to `due` from these `lanes`, and sets the alarm for the rest of them. Returns whether
    /// all is in order until the alarm.
    pub(crate) fn round<T>(
        &mut self,
        store: &JobStore<T>,
        driver: &dyn Driver,
        lanes: &[Lane],
    ) -> bool {
        store.inbox.stay_awake();
        let chores_left = self.dispatcher.collect(store);
        let now = driver.now();
        let lead = self.lead.nanos(now);
        self.grace = self.tolerance.unwrap_or(self.coalescing.window_at(now));
        let mut horizon = now.saturating_add(if self.grace == 0 { lead } else { 0 });
        // A timer that has gone off is as good as disarmed.
        let went_off = (self.armed <= now).then(|| std::mem::replace(&mut self.armed, NEVER));
        if went_off.is_some() {
            // The lead may have been longer when it was set.
            horizon = horizon.max(std::mem::replace(&mut self.armed_for, NEVER));
        }
        let next = self.gather(store, lanes, now, horizon);
        let Some(deadline) = next.filter(|_| !chores_left) else {
            return false;
        };
        // A lead that has changed is not worth setting the timer again.
        if deadline != self.armed_for {
            let time = self.wake_up_for(deadline, lead);
            if time != self.armed {
                driver.arm(time);
            }
            (self.armed, self.armed_for) = (time, deadline);
        }
        if let Some(time) = went_off {
            self.lead.woke(driver.now() - time);
        }
        (lanes.iter()).all(|&lane| store.inbox.set_alarm(lane, deadline))
    }

    /// Adds what is due by `horizon`, and returns the next deadline if that is known.
    fn gather<T>(
        &mut self,
        store: &JobStore<T>,
        lanes: &[Lane],
        now: u64,
        horizon: u64,
    ) -> Option<u64> {
        let mut earliest = Some(NEVER);
        for &lane in lanes {
            let (due, mut budget) = (&mut self.due[lane as usize], BUDGET);
            earliest = loop {
                match self.dispatcher.next(store, lane, horizon, &mut budget) {
                    Next::Due(entry) => due.push(entry),
                    Next::At(deadline) => break earliest.map(|other| other.min(deadline)),
                    Next::Unsettled => break None,
                }
            };
            self.coalescing.served(now, due.len());
        }
        earliest
    }

    fn wake_up_for(&self, deadline: u64, lead: u64) -> u64 {
        match (self.tolerance, self.coalescing.window_at(deadline)) {
            _ if deadline == NEVER => NEVER,
            (Some(0), _) | (None, 0) => deadline.saturating_sub(lead),
            (Some(tolerance), _) => deadline.saturating_add(tolerance),
            // Waiting beyond the last deadline in the window would gain nothing.
            (None, window) => {
                let last = |heap: &Heap| heap.last_until(deadline.saturating_add(window));
                (self.dispatcher.heaps().into_iter().filter_map(last)).fold(deadline, u64::max)
            }
        }
    }
}
