//! The arithmetic of histograms: buckets, and the statistics drawn from them.

use std::fmt;
use std::time::Duration;

use crate::sync::MODEL;

/// Each doubling of the value is split into 2 to this power buckets.
const PRECISION: u32 = if MODEL { 1 } else { 5 };
const VALUE_BITS: u32 = if MODEL { 3 } else { 48 };

/// The largest sample, in nanoseconds: 78 hours.
pub(super) const LARGEST: u64 = (1 << VALUE_BITS) - 1;
pub(super) const BUCKETS: usize = ((VALUE_BITS - PRECISION + 1) << PRECISION) as usize;

/// The values that differ only in their lowest `width_bits` bits.
///
/// What a bucket has seen packs into one word: those bits of its largest sample, and above them
/// its count. A snapshot therefore takes both or neither. Wide buckets have fewer bits to count
/// with, but their samples are long: filling one takes thousands of years of recorded time.
#[derive(Clone, Copy)]
pub(super) struct Bucket {
    pub(super) index: usize,
    width_bits: u32,
}

impl Bucket {
    #[inline]
    pub(super) fn of(sample: u64) -> Self {
        let width_bits = (sample | 1 << PRECISION).ilog2() - PRECISION;
        let index = (width_bits << PRECISION) as usize + (sample >> width_bits) as usize;
        Self { index, width_bits }
    }

    pub(super) fn at(index: usize) -> Self {
        let width_bits = (index as u32 >> PRECISION).saturating_sub(1);
        Self { index, width_bits }
    }

    fn floor(self) -> u64 {
        (self.index as u64 - u64::from(self.width_bits << PRECISION)) << self.width_bits
    }

    #[inline]
    fn low_bits(self) -> u64 {
        (1 << self.width_bits) - 1
    }

    /// `word` with one more sample in it. A full count stays full.
    #[inline]
    pub(super) fn pack(self, word: u64, sample: u64) -> u64 {
        let low = self.low_bits();
        word.saturating_add(low + 1) & !low | (word & low).max(sample & low)
    }

    fn unpack(self, word: u64) -> Tally {
        Tally {
            count: word >> self.width_bits,
            largest: self.floor() | word & self.low_bits(),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    largest: u64,
}

/// Samples gathered from the recording threads.
#[derive(Default)]
pub(super) struct Distribution {
    /// By bucket, up to the highest in use.
    tallies: Vec<Tally>,
    pub(super) sum: u128,
}

impl Distribution {
    pub(super) fn add(&mut self, bucket: Bucket, word: u64) {
        if self.tallies.len() <= bucket.index {
            self.tallies.resize(bucket.index + 1, Tally::default());
        }
        let (tally, new) = (&mut self.tallies[bucket.index], bucket.unpack(word));
        tally.count += new.count;
        tally.largest = tally.largest.max(new.largest);
    }

    /// How many samples are less than `limit`, which is a power of two.
    pub(super) fn count_below(&self, limit: u64) -> u64 {
        let below = self.tallies.iter().take(Bucket::of(limit).index);
        below.map(|tally| tally.count).sum()
    }

    pub(super) fn summary(&self) -> Summary {
        let count: u64 = self.tallies.iter().map(|tally| tally.count).sum();
        let sum = self.clamped_sum();
        let per_mille = |share: u128| {
            let rank = (u128::from(count) * share).div_ceil(1000) as u64;
            Duration::from_nanos(self.ranked(rank))
        };
        Summary {
            count,
            sum: duration(sum),
            mean: duration(sum / u128::from(count.max(1))),
            p50: per_mille(500),
            p99: per_mille(990),
            p999: per_mille(999),
            max: per_mille(1000),
        }
    }

    /// The largest sample in the bucket that holds the `rank`th smallest.
    fn ranked(&self, rank: u64) -> u64 {
        let mut seen = 0;
        let reaches_rank = |tally: &&Tally| {
            seen += tally.count;
            seen >= rank
        };
        let found = self.tallies.iter().find(reaches_rank);
        found.map_or(0, |tally| tally.largest)
    }

    /// The sum, held to what the buckets allow. It is recorded apart from them, so it can be a
    /// sample ahead or behind while threads are recording.
    fn clamped_sum(&self) -> u128 {
        let (mut least, mut most) = (0, 0);
        for (index, tally) in self.tallies.iter().enumerate() {
            if let Some(others) = u128::from(tally.count).checked_sub(1) {
                let largest = u128::from(tally.largest);
                least += largest + others * u128::from(Bucket::at(index).floor());
                most += largest + others * largest;
            }
        }
        self.sum.clamp(least, most)
    }
}

fn duration(nanos: u128) -> Duration {
    const SECOND: u128 = 1_000_000_000;
    let seconds = u64::try_from(nanos / SECOND).unwrap_or(u64::MAX);
    Duration::new(seconds, (nanos % SECOND) as u32)
}

/// The statistics of a histogram's samples. All are zero if there are none.
///
/// A percentile is a sample that was really recorded: never below the true percentile, and at most
/// 1/32 above it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// How many samples there are.
    pub count: u64,
    /// Their sum.
    pub sum: Duration,
    /// Their mean.
    pub mean: Duration,
    /// The median.
    pub p50: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The 99.9th percentile.
    pub p999: Duration,
    /// The largest sample, exactly.
    pub max: Duration,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} samples, mean {:.1?}, p50 {:.1?}, p99 {:.1?}, p99.9 {:.1?}, max {:.1?}",
            self.count, self.mean, self.p50, self.p99, self.p999, self.max
        )
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_the_range() {
        let mut next = 0;
        for bucket in (0..BUCKETS).map(Bucket::at) {
            let last = bucket.floor() + bucket.low_bits();
            assert_eq!(bucket.floor(), next);
            assert_eq!(Bucket::of(next).index, bucket.index);
            assert_eq!(Bucket::of(last).index, bucket.index);
            next = last + 1;
        }
        assert_eq!(next, LARGEST + 1);
    }

    #[test]
    fn a_full_count_stays_full_and_keeps_its_maximum() {
        let bucket = Bucket::of(LARGEST);
        let full = !bucket.low_bits();
        let tally = bucket.unpack(bucket.pack(full, LARGEST - 7));
        assert_eq!(tally.count, bucket.unpack(full).count);
        assert_eq!(tally.largest, LARGEST - 7);
    }
}
