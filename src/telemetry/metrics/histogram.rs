//! A latency histogram that is read without waiting for those who record.
//!
//! A sample lands in its bucket with one CAS, and a reader empties a bucket with one swap, so each
//! sample falls in exactly one interval. No word depends on another: all orderings are relaxed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{fmt, hint, mem};

use super::distribution::{BUCKETS, Bucket, Distribution, LARGEST, Summary};
use super::lanes::Lanes;
use crate::sync::{AtomicU64, lock};

/// A distribution of durations, in fixed memory. Clones share the samples.
///
/// Recording takes no lock, allocation or system call. Reading never waits for a recording thread,
/// but allocates and takes turns with other readers, so leave it to ordinary threads.
///
/// ```
/// use std::time::Duration;
///
/// let latency = hazq::telemetry::Histogram::new();
/// latency.record(Duration::from_micros(12));
/// latency.record(Duration::from_nanos(987_654));
/// assert_eq!(latency.total().p50, Duration::from_micros(12));
/// assert_eq!(latency.total().max, Duration::from_nanos(987_654));
/// ```
#[derive(Clone, Default)]
pub struct Histogram(Arc<Samples>);

#[derive(Default)]
struct Samples {
    lanes: Lanes<Lane>,
    /// Locked by readers only.
    gathered: Mutex<Gathered>,
}

struct Lane {
    /// Of every sample ever recorded here, wrapping around.
    sum: AtomicU64,
    /// What no reader has gathered yet, packed by [`Bucket::pack`].
    words: Box<[AtomicU64]>,
}

impl Default for Lane {
    fn default() -> Self {
        // Plain zeros could become `calloc`, which leaves the page faults to the first samples.
        let written_zero = |_| AtomicU64::new(hint::black_box(0));
        Self {
            sum: AtomicU64::new(0),
            words: (0..BUCKETS).map(written_zero).collect(),
        }
    }
}

#[derive(Default)]
struct Gathered {
    interval: Distribution,
    total: Distribution,
}

/// Whether a reading starts a new interval.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Interval {
    Continue,
    End,
}

pub(crate) struct HistogramReading {
    pub(crate) interval: Summary,
    pub(crate) total: Summary,
    /// Bounds from 255 ns to 17 s, each with the number of samples in total that are no larger.
    pub(crate) cumulative: Vec<(Duration, u64)>,
}

impl Histogram {
    /// A histogram that no server shows. For one that is shown, see
    /// [`Telemetry::histogram`](crate::telemetry::Telemetry::histogram).
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a sample. One longer than 2⁴⁸ − 1 ns (78 hours) counts as that long.
    #[inline]
    pub fn record(&self, sample: Duration) {
        self.record_nanos(sample.as_nanos().try_into().unwrap_or(u64::MAX));
    }

    /// Adds a sample that is given in nanoseconds.
    #[inline]
    pub fn record_nanos(&self, sample: u64) {
        let sample = sample.min(LARGEST);
        let bucket = Bucket::of(sample);
        let (lane, access) = self.0.lanes.mine();
        let packed = |word| Some(bucket.pack(word, sample));
        let _never_declined = lane.words[bucket.index].fetch_update(Relaxed, Relaxed, packed);
        access.add(&lane.sum, sample);
    }

    /// The statistics of every sample so far.
    pub fn total(&self) -> Summary {
        self.gather().total.summary()
    }

    /// Ends the current interval, and returns its statistics. A server ends an interval with each
    /// snapshot, so samples taken here are missing from its next one (but not from the total).
    pub fn take_interval(&self) -> Summary {
        mem::take(&mut self.gather().interval).summary()
    }

    pub(crate) fn read(&self, interval: Interval) -> HistogramReading {
        let mut gathered = self.gather();
        let up_to = |limit: u64| {
            let bound = Duration::from_nanos(limit - 1);
            (bound, gathered.total.count_below(limit))
        };
        let reading = HistogramReading {
            interval: gathered.interval.summary(),
            total: gathered.total.summary(),
            cumulative: (8..=34).map(|power| up_to(1 << power)).collect(),
        };
        if interval == Interval::End {
            gathered.interval = Distribution::default();
        }
        reading
    }

    /// Moves what the lanes hold into both distributions.
    fn gather(&self) -> MutexGuard<'_, Gathered> {
        let mut gathered = lock(&self.0.gathered);
        let Gathered { interval, total } = &mut *gathered;
        let mut sum = 0u64;
        for lane in self.0.lanes.iter() {
            for (index, word) in lane.words.iter().enumerate() {
                if word.load(Relaxed) != 0 {
                    let (bucket, word) = (Bucket::at(index), word.swap(0, Relaxed));
                    interval.add(bucket, word);
                    total.add(bucket, word);
                }
            }
            sum = sum.wrapping_add(lane.sum.load(Relaxed));
        }
        let added = u128::from(sum.wrapping_sub(total.sum as u64));
        interval.sum += added;
        total.sum += added;
        gathered
    }
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram").finish_non_exhaustive()
    }
}
