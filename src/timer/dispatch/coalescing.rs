//! Lets deadlines share wake-ups while they come too densely for each to have its own.
//!
//! A wake-up costs microseconds of CPU, so a steady stream of deadlines would take much of a core.
//! A leaky bucket tells such a stream from a few deadlines that happen to lie close together.

/// How many nanoseconds a deadline may wait for others: the timer slack of an ordinary thread.
const WINDOW: u64 = 50_000;

/// Deadlines are dense when, on average, they are less than this many nanoseconds apart...
const SPACING: u64 = 100_000;
/// ...and there have been this many more of them than that spacing allows.
const BURST: u64 = 64;

#[derive(Default)]
pub(crate) struct Coalescing {
    /// When the bucket will be empty. Each deadline puts that off by `SPACING`.
    empty_at: u64,
}

impl Coalescing {
    /// Notes that a deadline has come due at `now`.
    pub(crate) fn served(&mut self, now: u64) {
        let level = (self.empty_at.saturating_sub(now) + SPACING).min(2 * BURST * SPACING);
        self.empty_at = now.saturating_add(level);
    }

    /// How long a deadline at `time` may wait for others.
    pub(crate) fn window_at(&self, time: u64) -> u64 {
        WINDOW * u64::from(self.empty_at.saturating_sub(time) > BURST * SPACING)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// How many of the `deadlines` leave the window shut.
    fn exact(deadlines: impl Iterator<Item = u64>) -> usize {
        let mut coalescing = Coalescing::default();
        let is_exact = |&now: &u64| {
            coalescing.served(now);
            coalescing.window_at(now) == 0
        };
        deadlines.filter(is_exact).count()
    }

    #[test]
    fn a_dense_stream_shares_wake_ups_and_clusters_with_time_between_them_do_not() {
        assert_eq!(exact((0..1000).map(|number| number * 20_000)), 79);
        let cluster = |start: u64| (0..8).map(move |number| start * 1_000_000 + number * 10_000);
        assert_eq!(exact((0..1000).flat_map(cluster)), 8000);
    }
}
