//! Lets deadlines share wake-ups while they come too densely for each to have its own.
//!
//! A wake-up costs microseconds of CPU, so a steady stream of deadlines would take much of a core.
//! A leaky bucket tells such a stream from a few deadlines that happen to lie close together.

use super::heap::Heap;
use crate::timer::clock::NEVER;

/// How many nanoseconds a deadline may wait for others: the timer slack of an ordinary thread.
const WINDOW: u64 = 50_000;

/// Deadlines are dense when, on average, they are less than this many nanoseconds apart...
const SPACING: u64 = 100_000;
/// ...and there have been this many more of them than that spacing allows.
const BURST: u64 = 64;

/// How many upcoming deadlines a wake-up is fitted to.
const FEW: usize = 24;

#[derive(Default)]
pub(crate) struct Coalescing {
    /// Fills by `SPACING` for each deadline, and leaks as time passes.
    level: u64,
    leaked_at: u64,
    /// How long after its time the last timer woke a thread.
    delay: u64,
    /// The time of the latest shared wake-up.
    shared_at: Option<u64>,
    /// The time that was foreseen for the one after it.
    foreseen: u64,
}

/// The next few deadlines, in no order. If there are more than a few, any time counts as one.
struct Upcoming {
    times: [u64; FEW],
    count: usize,
}

impl Upcoming {
    fn until(limit: u64, heaps: [&Heap; 2]) -> Self {
        let mut upcoming = Self {
            times: [0; FEW],
            count: 0,
        };
        for heap in heaps {
            heap.visit_until(limit, &mut |time| {
                upcoming.count += 1;
                *upcoming.times.get_mut(upcoming.count - 1)? = time;
                Some(())
            });
        }
        upcoming
    }

    fn first_after(&self, time: u64) -> Option<u64> {
        let Some(times) = self.times.get(..self.count) else {
            return Some(time);
        };
        times.iter().copied().filter(|&other| other > time).min()
    }

    fn last_until(&self, time: u64) -> Option<u64> {
        let Some(times) = self.times.get(..self.count) else {
            return Some(time);
        };
        times.iter().copied().filter(|&other| other <= time).max()
    }
}

impl Coalescing {
    /// Notes that `count` deadlines have come due at `now`.
    pub(crate) fn served(&mut self, now: u64, count: usize) {
        let passed = now.saturating_sub(std::mem::replace(&mut self.leaked_at, now));
        let level = self.level.saturating_sub(passed) + count as u64 * SPACING;
        self.level = level.min(2 * BURST * SPACING);
    }

    pub(crate) fn woke_late_by(&mut self, delay: u64) {
        self.delay = delay.min(2 * WINDOW);
    }

    /// When to wake for `first`, the earliest entry of the `heaps`, if it is to wait for others;
    /// and when to wake after that, or `NEVER` if that cannot be foreseen.
    pub(crate) fn shared_wake_ups(&mut self, first: u64, heaps: [&Heap; 2]) -> Option<[u64; 2]> {
        if self.level <= BURST * SPACING {
            return None;
        }
        let in_window = |time: &u64| (first..=first.saturating_add(WINDOW)).contains(time);
        if let Some(time) = self.shared_at.filter(in_window) {
            return Some([time, self.foreseen]);
        }
        let upcoming = Upcoming::until(first.saturating_add(3 * (WINDOW + self.delay)), heaps);
        let time = match in_window(&self.foreseen) {
            true => self.foreseen,
            false => self
                .wake_up_for(first, &upcoming)
                .filter(|&time| time > first)?,
        };
        let next = upcoming.first_after(time.saturating_add(self.delay));
        self.foreseen = next
            .and_then(|next| self.wake_up_for(next, &upcoming))
            .unwrap_or(NEVER);
        self.shared_at = Some(time);
        Some([time, self.foreseen])
    }

    /// A timer at the end of the window would serve the deadlines up to a wake-up's delay beyond
    /// it. If the last of those comes sooner, waiting any longer gains nothing.
    fn wake_up_for(&self, first: u64, upcoming: &Upcoming) -> Option<u64> {
        let end = first.saturating_add(WINDOW);
        let last = upcoming.last_until(end.saturating_add(self.delay))?;
        Some(last.min(end))
    }

    /// How much of the lateness of the jobs that run at `now` may be due to sharing.
    pub(crate) fn grace(&self, now: u64) -> u64 {
        let recent = |time| now.saturating_sub(time) < BURST * SPACING;
        if self.shared_at.is_some_and(recent) {
            WINDOW
        } else {
            0
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::timer::dispatch::heap::HeapEntry;
    use crate::timer::store::key::Key;

    /// Serves `deadlines`, and returns how late each one is.
    fn lateness(deadlines: impl Iterator<Item = u64>) -> Vec<u64> {
        let (mut heap, none) = (Heap::with_capacity(0), Heap::with_capacity(0));
        deadlines.for_each(|when| {
            heap.push(HeapEntry {
                when,
                key: Key::NONE,
            })
        });
        let (mut coalescing, mut lateness) = (Coalescing::default(), Vec::new());
        while let Some(first) = heap.first() {
            let now = coalescing
                .shared_wake_ups(first.when, [&heap, &none])
                .map_or(first.when, |times| times[0]);
            while let Some(due) = heap.first().filter(|top| top.when <= now) {
                lateness.push(now - due.when);
                heap.remove_first(|_| ());
                coalescing.served(now, 1);
            }
        }
        lateness
    }

    #[test]
    fn a_dense_stream_shares_wake_ups_within_the_window() {
        let late = lateness((0..1000).map(|number| number * 20_000));
        assert!(late[..BURST as usize].iter().all(|&late| late == 0));
        assert_eq!(
            late[500..800].iter().filter(|&&late| late == 0).count(),
            100
        );
        assert_eq!(late.iter().max(), Some(&40_000));
    }

    #[test]
    fn clusters_with_time_between_them_are_served_exactly() {
        let cluster = |start: u64| (0..8).map(move |number| start * 1_000_000 + number * 10_000);
        assert!(
            lateness((0..1000).flat_map(cluster))
                .iter()
                .all(|&late| late == 0)
        );
    }
}
