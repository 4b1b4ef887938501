//! Finds what a guest calls so often that a slot of its own would pay.
//!
//! It samples the guest's calls, and holds a weighted majority vote in each bucket of a small hash
//! table. That needs no clock, and no more memory however many structures the guest calls.

use crate::hash::hash_address;

/// One call in so many is a sample. It is prime, so that calls that take turns are seldom sampled in step.
const CALLS_PER_SAMPLE: u8 = 29;

/// As many as fit beside a slot.
const BUCKETS: usize = 48;

/// A sample of a bucket's candidate makes up for so many of others. So a guest can be found busy at
/// about 200 targets.
const HIT: u8 = 4;

/// About 1,000 calls.
const BUSY: u8 = 36 * HIT;

pub(crate) struct Usage {
    calls_since_sample: u8,
    buckets: [Bucket; BUCKETS],
}

#[derive(Clone, Copy)]
struct Bucket {
    /// More bits of the target's hash. A mistaken match only makes a target busy early.
    candidate: u8,
    score: u8,
}

impl Usage {
    pub(super) const NONE: Self = Self {
        calls_since_sample: 0,
        buckets: [Bucket {
            candidate: 0,
            score: 0,
        }; BUCKETS],
    };

    /// Notes a call to `target`, and says whether the guest keeps that busy.
    #[inline(always)]
    pub(crate) fn count_call(&mut self, target: usize) -> bool {
        self.calls_since_sample += 1;
        self.calls_since_sample == CALLS_PER_SAMPLE && self.sample(target)
    }

    #[cold]
    fn sample(&mut self, target: usize) -> bool {
        self.calls_since_sample = 0;
        let hash = hash_address(target, 24);
        let (bucket, candidate) = (&mut self.buckets[((hash >> 8) * BUCKETS) >> 16], hash as u8);
        if bucket.score > 0 && bucket.candidate != candidate {
            bucket.score -= 1;
            return false;
        }
        let is_busy = bucket.score + HIT >= BUSY;
        let score = if is_busy { 0 } else { bucket.score + HIT };
        *bucket = Bucket { candidate, score };
        is_busy
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// The call at which a target is first found busy, and that target.
    fn first_busy(calls: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
        let mut usage = Usage::NONE;
        (calls.enumerate()).find(|&(_, target)| usage.count_call(target))
    }

    #[test]
    fn a_thousand_calls_are_busy() {
        assert_eq!(first_busy([7; 2_000].into_iter()), Some((1_043, 7)));
    }

    #[test]
    fn so_is_one_of_a_hundred_targets_in_turn_but_none_of_a_thousand() {
        let in_turn = |targets| (0..targets).map(|target| 192 * target).cycle();
        assert!(first_busy(in_turn(100).take(200_000)).is_some());
        assert_eq!(first_busy(in_turn(1_000).take(2_000_000)), None);
    }
}
