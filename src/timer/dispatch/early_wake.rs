//! Waking early by as much as a wake-up takes, and spinning for the rest. How early is the *lead*.
//! A token bucket, the *credit*, limits the spinning.

use crate::timer::clock::NEVER;

/// The longest lead, in nanoseconds.
const MAX_LEAD: u32 = 100_000;

/// Spinning earns one part in this many of the time that passes: 1.6% of a core.
const SPIN_SHARE: u64 = 64;

/// The most spinning that can be saved up, in nanoseconds. One spin takes only a small part.
const MAX_CREDIT: i64 = 10 * MAX_LEAD as i64;

/// The lead is a quantile of this many recent wake-up delays.
const WINDOW: usize = 16;

/// How to wait for a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitStep {
    SleepUntil(u64),
    Spin,
}

#[derive(Debug)]
pub(crate) struct EarlyWake {
    enabled: bool,
    /// Recent wake-up delays, newest first.
    delays: [u32; WINDOW],
    samples: usize,
    /// The `samples` that have been measured, shortest first.
    sorted: [u32; WINDOW],
    /// The deadline of the last plan to sleep, and the time at which that sleep was to end.
    deadline: u64,
    wake_at: u64,
    /// The same two for the deadline after that, if `look_ahead` has settled them.
    ahead: (u64, u64),
    /// Whether the last sleep has yet to be measured.
    sleeping: bool,
    /// Nanoseconds that may be spent spinning, as of `credited_at`.
    credit: i64,
    credited_at: u64,
}

impl EarlyWake {
    pub(crate) fn new(enabled: bool) -> Self {
        Self {
            enabled,
            delays: [0; WINDOW],
            samples: 0,
            sorted: [0; WINDOW],
            deadline: NEVER,
            wake_at: NEVER,
            ahead: (NEVER, NEVER),
            sleeping: false,
            credit: 0,
            credited_at: 0,
        }
    }

    /// How to wait for `deadline`, which is after `now`, for a thread that `may_spin`.
    pub(crate) fn plan(&mut self, now: u64, deadline: u64, may_spin: bool) -> WaitStep {
        if !self.enabled || deadline == NEVER {
            self.sleeping = false;
            return WaitStep::SleepUntil(deadline);
        }
        let earned = now.saturating_sub(self.credited_at) / SPIN_SHARE;
        self.credit = self.credit.saturating_add_unsigned(earned).min(MAX_CREDIT);
        self.credited_at += earned * SPIN_SHARE;
        if deadline != self.deadline {
            (self.deadline, self.wake_at) = match self.ahead {
                (foreseen, _) if foreseen == deadline => self.ahead,
                _ => (deadline, self.early(now, deadline)),
            };
        }
        if self.wake_at <= now {
            if may_spin {
                self.sleeping = false;
                return WaitStep::Spin;
            }
            self.wake_at = deadline;
        }
        self.sleeping = true;
        WaitStep::SleepUntil(self.wake_at)
    }

    /// For a thread that has woken early at `now`: when to wake for the `next` deadline after the
    /// present one. Setting a timer takes microseconds, which are better spent before the spin.
    pub(crate) fn look_ahead(&mut self, now: u64, next: u64) -> Option<u64> {
        let wake_at = self.early(now, next);
        let early = self.sleeping && (self.wake_at..self.deadline).contains(&now);
        // A timer that went off while this deadline is being served would wake a second thread.
        let clear = wake_at.saturating_sub(self.deadline) > MAX_LEAD.into();
        (early && clear).then(|| {
            self.ahead = (next, wake_at);
            wake_at
        })
    }

    /// The lead is the upper quartile of the delays, and a lower quantile as the credit falls. So
    /// where wake-ups vary widely, every deadline gets a shorter lead, instead of some getting
    /// none.
    fn early(&self, now: u64, deadline: u64) -> u64 {
        if self.credit <= 0 {
            return deadline;
        }
        // Not so for dense deadlines: a short lead on each of those costs more wake-ups.
        let dense = deadline.saturating_sub(now) < MAX_LEAD.into();
        let credit = if dense { MAX_CREDIT } else { self.credit };
        let rank = (self.samples * 3 / 4 * credit as usize).div_ceil(MAX_CREDIT as usize);
        deadline.saturating_sub(self.sorted[rank].into())
    }

    /// Notes that the next sleep is not one that `plan` has timed.
    pub(crate) fn forget_sleep(&mut self) {
        self.sleeping = false;
    }

    /// Notes that a sleep ended at `now`, whether or not by its timer.
    pub(crate) fn woke(&mut self, now: u64) {
        if !self.sleeping || now < self.wake_at {
            return;
        }
        self.sleeping = false;
        self.delays.rotate_right(1);
        self.delays[0] = (now - self.wake_at).min(MAX_LEAD.into()) as u32;
        self.samples = WINDOW.min(self.samples + 1);
        self.sorted = self.delays;
        self.sorted[..self.samples].sort_unstable();
    }

    /// Pays for a spin.
    pub(crate) fn spun(&mut self, nanos: u64) {
        // More than the longest lead is time for which the thread was preempted.
        self.credit -= nanos.min(MAX_LEAD.into()) as i64;
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// Waits for `count` deadlines `gap` apart, with wake-ups that take `delay`. Returns each
    /// lateness, and the share of the time spent spinning.
    fn simulate(
        lead: &mut EarlyWake,
        count: u64,
        gap: u64,
        mut delay: impl FnMut() -> u64,
    ) -> (Vec<u64>, f64) {
        let (mut now, mut spun, mut lateness) = (0, 0, Vec::new());
        for deadline in (1..=count).map(|tick| tick * gap) {
            while now < deadline {
                match lead.plan(now, deadline, true) {
                    WaitStep::SleepUntil(time) => {
                        assert!(now < time && time <= deadline);
                        now = time + delay();
                        lead.woke(now);
                    }
                    WaitStep::Spin => {
                        lead.spun(deadline - now);
                        spun += deadline - now;
                        now = deadline;
                    }
                }
            }
            lateness.push(now - deadline);
        }
        (lateness, spun as f64 / now as f64)
    }

    #[test]
    fn a_steady_delay_is_cancelled_up_to_the_cap() {
        let lateness = |on, delay| simulate(&mut EarlyWake::new(on), 20, 1_000_000, || delay).0[19];
        assert_eq!(lateness(true, 40_000), 0);
        assert_eq!(lateness(true, 130_000), 30_000);
        assert_eq!(lateness(false, 40_000), 40_000);
    }

    #[test]
    fn dense_deadlines_spin_for_under_two_percent_of_the_time() {
        let mut random = fastrand::Rng::with_seed(1);
        let delay = || random.u64(10_000..60_000);
        let share = simulate(&mut EarlyWake::new(true), 1_000_000, 30_000, delay).1;
        assert!(share > 0.01 && share < 0.02, "{share}");
    }

    #[test]
    fn delays_too_varied_for_the_credit_still_leave_every_deadline_a_lead() {
        let mut random = fastrand::Rng::with_seed(1);
        let delay = || random.u64(40_000..140_000);
        let (mut lateness, share) = simulate(&mut EarlyWake::new(true), 10_000, 500_000, delay);
        lateness.sort_unstable();
        // With no lead that would be 130 µs.
        assert!(lateness[9_000] < 70_000, "{}", lateness[9_000]);
        assert!(share < 0.02, "{share}");
    }

    #[test]
    fn a_wake_up_that_was_set_ahead_is_kept() {
        let mut lead = EarlyWake::new(true);
        simulate(&mut lead, 1, 1_000_000, || 40_000);
        let sleep = WaitStep::SleepUntil;
        assert_eq!(lead.plan(1_500_000, 2_000_000, true), sleep(1_960_000));
        assert_eq!(lead.look_ahead(1_950_000, 3_000_000), None);
        assert_eq!(lead.look_ahead(1_990_000, 2_010_000), None);
        assert_eq!(lead.look_ahead(1_990_000, 3_000_000), Some(2_960_000));
        lead.woke(2_050_000);
        assert_eq!(lead.plan(2_050_000, 3_000_000, true), sleep(2_960_000));
        assert_eq!(lead.plan(3_000_000, 4_000_000, true), sleep(3_910_000));
    }

    #[test]
    fn a_thread_with_work_sleeps_out_the_lead() {
        let mut lead = EarlyWake::new(true);
        simulate(&mut lead, 5, 1_000_000, || 40_000);
        let (now, deadline) = (5_990_000, 6_000_000);
        assert_eq!(
            lead.plan(now, deadline, false),
            WaitStep::SleepUntil(deadline)
        );
    }
}
