//! Recording against reading. Under loom a metric has one owned lane.

use crate::models::Depth::{Exhaustive, ThreePreemptions};
use crate::models::assert_outcomes;
use crate::sync::thread;
use crate::telemetry::{Counter, Gauge, Histogram, Summary};

fn count_and_max(summary: Summary) -> (u64, u128) {
    assert!(summary.mean <= summary.max);
    (summary.count, summary.max.as_nanos())
}

#[test]
fn two_threads_race_for_a_counters_lane() {
    assert_outcomes(Exhaustive, [15], || {
        let counter = Counter::new();
        let theirs = counter.clone();
        let other = thread::spawn(move || [1, 2].map(|amount| theirs.add(amount)));
        counter.add(4);
        counter.add(8);
        other.join().unwrap();
        counter.get()
    });
}

#[test]
fn two_threads_meet_in_a_shared_lane() {
    assert_outcomes(ThreePreemptions, [7], || {
        let counter = Counter::new();
        counter.add(1);
        let others = [2, 4].map(|amount| {
            let counter = counter.clone();
            thread::spawn(move || counter.add(amount))
        });
        others.into_iter().for_each(|other| other.join().unwrap());
        counter.get()
    });
}

#[test]
fn a_gauge_loses_no_change() {
    assert_outcomes(Exhaustive, [3], || {
        let gauge = Gauge::new();
        let theirs = gauge.clone();
        let other = thread::spawn(move || theirs.add(1.0));
        gauge.add(2.0);
        other.join().unwrap();
        gauge.get() as u64
    });
}

/// 7 and 6 share a bucket, so an interval that had the count of one without its value would show.
#[test]
fn a_sample_and_its_maximum_fall_in_the_same_interval() {
    let (apart, together) = ([(1, 7), (1, 6)], [(2, 7), (0, 0)]);
    for reader_starts in [false, true] {
        assert_outcomes(Exhaustive, [apart, together], move || {
            let histogram = Histogram::new();
            let theirs = histogram.clone();
            histogram.record_nanos(7);
            let reader = thread::spawn(move || theirs.take_interval());
            if reader_starts {
                thread::yield_now();
            }
            histogram.record_nanos(6);
            let intervals = [reader.join().unwrap(), histogram.take_interval()];
            assert_eq!(histogram.total().sum.as_nanos(), 13);
            intervals.map(count_and_max)
        });
    }
}
