//! Waking early by as much as a wake-up takes, and spinning for the rest. How early is the *lead*.
//! A token bucket, the *credit*, limits the spinning.

use crate::sync::spin_loop;

/// The longest lead, in nanoseconds.
const MAX_LEAD: u64 = 100_000;

/// Spinning earns one part in this many of the time that passes: 1.6% of a core.
const SPIN_SHARE: u64 = 64;

/// The most spinning that can be saved up, in nanoseconds. One spin takes only a small part.
const MAX_CREDIT: u64 = 10 * MAX_LEAD;

/// The lead is a quantile of this many recent wake-up delays.
const WINDOW: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Lead {
    enabled: bool,
    /// Recent wake-up delays, newest first.
    delays: [u32; WINDOW],
    samples: usize,
    /// The `samples` that have been measured, shortest first.
    sorted: [u32; WINDOW],
    /// When the spinning so far will have been earned, and the credit is full again.
    repaid_at: u64,
}

impl Lead {
    pub(crate) fn new(enabled: bool) -> Self {
        Self {
            enabled,
            ..Self::default()
        }
    }

    /// The upper quartile of the delays, and a lower quantile as the credit falls. So where wake-ups
    /// vary widely, every deadline gets a shorter lead, instead of some getting none.
    pub(crate) fn nanos(&mut self, now: u64) -> u64 {
        self.repaid_at = self.repaid_at.max(now);
        let credit = MAX_CREDIT.saturating_sub((self.repaid_at - now) / SPIN_SHARE);
        if !self.enabled || credit == 0 {
            return 0;
        }
        let rank = (self.samples * 3 / 4 * credit as usize).div_ceil(MAX_CREDIT as usize);
        self.sorted[rank].into()
    }

    /// Notes that a thread was ready for work `delay` after its timer.
    pub(crate) fn woke(&mut self, delay: u64) {
        self.delays.rotate_right(1);
        self.delays[0] = delay.min(MAX_LEAD) as u32;
        self.samples = WINDOW.min(self.samples + 1);
        self.sorted = self.delays;
        self.sorted[..self.samples].sort_unstable();
    }

    pub(crate) fn pay_for_spin(&mut self, nanos: u64) {
        self.repaid_at += nanos * SPIN_SHARE;
    }
}

/// Spins until `clock` shows `deadline`. Returns the time then, and how long the spin was to take,
/// which leaves out any preemption.
pub(crate) fn spin_until(deadline: u64, clock: impl Fn() -> u64) -> (u64, u64) {
    let mut now = clock();
    let length = deadline.saturating_sub(now);
    while now < deadline {
        spin_loop();
        now = clock();
    }
    (now, length)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// Waits for `count` deadlines `gap` apart, with wake-ups that take `delay`. Returns each
    /// lateness, and the share of the time spent spinning.
    fn simulate(on: bool, count: u64, gap: u64, mut delay: impl FnMut() -> u64) -> (Vec<u64>, f64) {
        let (mut lead, mut now, mut spun, mut lateness) = (Lead::new(on), 0, 0, Vec::new());
        for deadline in (1..=count).map(|tick| tick * gap) {
            let wake_at = deadline - lead.nanos(now);
            if now < wake_at {
                now = wake_at + delay();
                lead.woke(now - wake_at);
            }
            let spin = deadline.saturating_sub(now);
            lead.pay_for_spin(spin);
            (now, spun) = (now + spin, spun + spin);
            lateness.push(now - deadline);
        }
        (lateness, spun as f64 / now as f64)
    }

    #[test]
    fn a_steady_delay_is_cancelled_up_to_the_cap() {
        let lateness = |on, delay| simulate(on, 20, 1_000_000, || delay).0[19];
        assert_eq!(lateness(true, 40_000), 0);
        assert_eq!(lateness(true, 130_000), 30_000);
        assert_eq!(lateness(false, 40_000), 40_000);
    }

    #[test]
    fn dense_deadlines_spin_for_under_two_percent_of_the_time() {
        let mut random = fastrand::Rng::with_seed(1);
        let share = simulate(true, 1_000_000, 30_000, || random.u64(10_000..60_000)).1;
        assert!(share > 0.01 && share < 0.02, "{share}");
    }

    #[test]
    fn delays_too_varied_for_the_credit_still_leave_every_deadline_a_lead() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut lateness, share) = simulate(true, 10_000, 500_000, || random.u64(40_000..140_000));
        lateness.sort_unstable();
        // With no lead that would be 130 µs.
        assert!(lateness[9_000] < 70_000, "{}", lateness[9_000]);
        assert!(share < 0.02, "{share}");
    }
}
