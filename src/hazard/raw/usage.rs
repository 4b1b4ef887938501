//! Finds what a guest calls so often that a slot of its own would pay.
//!
//! It samples the guest's calls, and follows one candidate at a time. That needs no clock, and a
//! few words however many structures the guest calls.

/// One call in so many is a sample. It is prime, so that calls that take turns are seldom sampled in step.
const CALLS_PER_SAMPLE: u8 = 29;

/// A candidate is busy after this many samples, which is about 1,000 calls.
const HITS_WHEN_BUSY: u8 = 36;

/// Each sample of the candidate makes up for so many others, and at most twice that is saved up.
const MISSES_PER_HIT: u8 = 127;

pub(crate) struct Usage {
    candidate: usize,
    hits: u8,
    misses_left: u8,
    calls_since_sample: u8,
}

impl Usage {
    pub(super) const NONE: Self = Self {
        candidate: 0,
        hits: 0,
        misses_left: 0,
        calls_since_sample: 0,
    };

    /// Says whether this call is to be sampled.
    #[inline(always)]
    pub(crate) fn count_call(&mut self) -> bool {
        self.calls_since_sample += 1;
        self.calls_since_sample >= CALLS_PER_SAMPLE
    }

    /// Notes a call to `target`, and says whether the guest keeps that busy.
    pub(crate) fn sample(&mut self, target: usize) -> bool {
        self.calls_since_sample = 0;
        if self.misses_left == 0 {
            (self.candidate, self.hits) = (target, 0);
        } else if self.candidate != target {
            self.misses_left -= 1;
            return false;
        }
        self.hits += 1;
        self.misses_left = match self.hits {
            HITS_WHEN_BUSY => 0,
            _ => self.misses_left.saturating_add(MISSES_PER_HIT),
        };
        self.hits == HITS_WHEN_BUSY
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// The call at which a target is first found busy, and that target.
    fn first_busy(calls: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
        let mut usage = Usage::NONE;
        (calls.enumerate()).find(|&(_, target)| usage.count_call() && usage.sample(target))
    }

    #[test]
    fn a_thousand_calls_are_busy() {
        assert_eq!(first_busy([7; 2_000].into_iter()), Some((1_043, 7)));
    }

    #[test]
    fn so_is_one_of_a_hundred_targets_in_turn_but_none_of_a_thousand() {
        assert!(first_busy((0..100).cycle().take(200_000)).is_some());
        assert_eq!(first_busy((0..1_000).cycle().take(1_000_000)), None);
    }

    #[test]
    fn a_target_that_is_left_soon_gives_way() {
        let calls = [1; 1_000].into_iter().chain([2; 9_000]);
        assert!(matches!(first_busy(calls), Some((_, 2))));
    }
}
