//! One round of dispatching for a pool: file the inbox, gather what is due, and set the timer.
//!
//! With a lead, the timer is set early and a job counts as due that much sooner. The thread that
//! is to run it spins for the rest, when all else has been done.

use std::collections::VecDeque;

use super::coalescing::Coalescing;
use super::dispatcher::{BUDGET, Dispatcher, Next, SLACK};
use super::driver::Driver;
use super::heap::{HeapEntry, prefaulted};
use super::lead::Lead;
use crate::timer::clock::NEVER;
use crate::timer::store::job_store::JobStore;

pub(crate) struct Timekeeper {
    /// The jobs that have come due, until the ready queue has room for them.
    pub(crate) due: VecDeque<HeapEntry>,
    /// How long they may have been held back on purpose.
    pub(crate) grace: u64,
    pub(crate) lead: Lead,
    dispatcher: Dispatcher,
    coalescing: Coalescing,
    /// How many nanoseconds after a deadline to wake for it. With `None`, that depends on how
    /// dense the deadlines are.
    tolerance: Option<u64>,
    /// The time that the driver was last armed with, and the deadline for which it was.
    armed: u64,
    armed_for: u64,
}

impl Timekeeper {
    pub(crate) fn new(preallocated: u32, lead: bool, tolerance: Option<u64>) -> Self {
        Self {
            due: prefaulted(BUDGET + preallocated as usize).into(),
            grace: 0,
            lead: Lead::new(lead),
            dispatcher: Dispatcher::new(preallocated),
            coalescing: Coalescing::default(),
            tolerance,
            armed: NEVER,
            armed_for: NEVER,
        }
    }

    /// Adds what is due to `due` or to `wakers`, and sets the alarm for the rest. Returns whether
    /// all is in order until the alarm.
    pub(crate) fn round<T>(
        &mut self,
        store: &JobStore<T>,
        driver: &dyn Driver,
        wakers: &mut Vec<HeapEntry>,
    ) -> bool {
        store.inbox.stay_awake();
        self.sweep_due(store);
        let chores_left = self.dispatcher.collect(store);
        let now = driver.now();
        let lead = self.lead.nanos(now);
        self.grace = self.tolerance_at(now);
        let mut horizon = now.saturating_add(if self.grace == 0 { lead } else { 0 });
        // A timer that has gone off is as good as disarmed.
        let went_off = (self.armed <= now).then(|| std::mem::replace(&mut self.armed, NEVER));
        if went_off.is_some() {
            // The lead may have been longer when it was set.
            horizon = horizon.max(std::mem::replace(&mut self.armed_for, NEVER));
        }
        let mut budget = BUDGET;
        let deadline = loop {
            match self.dispatcher.next(store, horizon, &mut budget) {
                Next::Due(due) if store.slab.slot(due.key.index()).peek().wakes() => {
                    wakers.push(due)
                }
                Next::Due(due) => self.due.push_back(due),
                Next::At(deadline) if !chores_left => break deadline,
                Next::At(_) | Next::Unsettled => return false,
            }
            self.coalescing.served(now);
        };
        // A lead that has changed is not worth setting the timer again.
        if deadline != self.armed_for {
            let time = match self.tolerance_at(deadline) {
                0 if deadline != NEVER => deadline.saturating_sub(lead),
                tolerance => deadline.saturating_add(tolerance),
            };
            driver.arm(time);
            (self.armed, self.armed_for) = (time, deadline);
        }
        if let Some(time) = went_off {
            self.lead.woke(driver.now() - time);
        }
        store.inbox.set_alarm(deadline)
    }

    /// Cancelled jobs would pile up in `due` behind workers that are blocked. So once most of it
    /// must be dead, the rest goes back to the heap, to come due again.
    fn sweep_due<T>(&mut self, store: &JobStore<T>) {
        let entries = self.due.len();
        if entries > SLACK && entries > 2 * store.slab.pending().0 as usize + SLACK {
            for HeapEntry { when, key } in self.due.drain(..) {
                let slot = store.slab.slot(key.index());
                if slot.peek().is_live(key) {
                    self.dispatcher.file(slot, key, when);
                }
            }
        }
    }

    /// How long a deadline at `time` is left to wait for others.
    fn tolerance_at(&self, time: u64) -> u64 {
        self.tolerance.unwrap_or(self.coalescing.window_at(time))
    }
}
