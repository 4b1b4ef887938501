//! Recording and reading, without sockets.

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use hazq::telemetry::{Counter, Gauge, Histogram, Metric, Summary};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::quiet;
use common::{heap, watchdog};

fn samples() -> impl Strategy<Value = Vec<u64>> {
    let any_magnitude = (any::<u64>(), 16..64u32).prop_map(|(bits, shift)| bits >> shift);
    vec(prop_oneof![any_magnitude, 900_000..1_100_000u64], 1..1500)
}

fn assert_describes(summary: Summary, mut samples: Vec<u64>) {
    samples.sort_unstable();
    let sum = samples.iter().sum::<u64>();
    assert_eq!(summary.count, samples.len() as u64);
    assert_eq!(summary.sum, Duration::from_nanos(sum));
    assert_eq!(summary.mean, Duration::from_nanos(sum / summary.count));
    assert_eq!(
        summary.max,
        Duration::from_nanos(samples[samples.len() - 1])
    );
    for (reported, per_mille) in [(summary.p50, 500), (summary.p99, 990), (summary.p999, 999)] {
        let exact = samples[(samples.len() * per_mille).div_ceil(1000) - 1];
        let reported = reported.as_nanos() as u64;
        assert!((exact..=exact + exact / 32).contains(&reported));
        assert!(samples.contains(&reported));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn summaries_match_the_sorted_samples(first in samples(), second in samples()) {
        let histogram = Histogram::new();
        for interval in [&first, &second] {
            interval.iter().for_each(|&sample| histogram.record_nanos(sample));
            // Reading the total does not disturb the interval.
            histogram.total();
            assert_describes(histogram.take_interval(), interval.clone());
        }
        assert_eq!(histogram.take_interval(), Summary::default());
        assert_describes(histogram.total(), [first, second].concat());
    }
}

#[test]
fn the_extremes_of_duration_are_recorded() {
    let histogram = Histogram::new();
    histogram.record(Duration::ZERO);
    histogram.record(Duration::MAX);
    assert_describes(histogram.total(), vec![0, (1 << 48) - 1]);
}

#[test]
fn nothing_is_lost_with_more_threads_than_lanes_and_a_busy_reader() {
    const THREADS: u64 = 12;
    const EACH: u64 = 100_000;
    let _watchdog = watchdog();
    let (counter, gauge, histogram) = (Counter::new(), Gauge::new(), Histogram::new());
    let mut in_intervals = 0;
    // The second wave inherits the lanes of the first.
    for wave in 1..=2 {
        let start = Barrier::new(THREADS as usize);
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    start.wait();
                    for sample in 0..EACH {
                        counter.increment();
                        gauge.add(1.0);
                        histogram.record_nanos(sample);
                    }
                });
            }
            while in_intervals < wave * THREADS * EACH {
                let interval = histogram.take_interval();
                assert!(interval.mean <= interval.max, "{interval}");
                in_intervals += interval.count;
            }
        });
    }
    let all = 2 * THREADS * EACH;
    assert_eq!(
        (counter.get(), gauge.get(), in_intervals),
        (all, all as f64, all)
    );
    assert_eq!(
        histogram.total().sum,
        Duration::from_nanos(all * (EACH - 1) / 2)
    );
}

#[test]
fn even_a_threads_first_record_does_not_allocate() {
    let (counter, gauge, histogram) = (Counter::new(), Gauge::new(), Histogram::new());
    let record = || {
        counter.add(3);
        gauge.set(1.5);
        histogram.record(Duration::from_secs(1));
    };
    let calls = thread::scope(|scope| scope.spawn(|| heap::calls_during(record)).join());
    assert_eq!((calls.unwrap(), counter.get()), (0, 3));
}

#[test]
fn a_reader_sees_at_once_the_sample_of_a_thread_that_parked() {
    let _watchdog = watchdog();
    let histogram = Histogram::new();
    let (recorded, has_recorded) = mpsc::channel();
    let release = Barrier::new(2);
    let total = thread::scope(|scope| {
        scope.spawn(|| {
            histogram.record_nanos(123_456);
            recorded.send(()).unwrap();
            release.wait();
        });
        has_recorded.recv().unwrap();
        let total = histogram.total();
        release.wait();
        total
    });
    assert_describes(total, vec![123_456]);
}

#[test]
fn a_name_and_its_labels_identify_one_series() {
    let server = quiet().build().unwrap();
    let counter = |metric: Metric| server.counter(metric).unwrap();
    let fills = || Metric::new("fills");
    counter(fills().label("a", "1").label("b", "2")).add(5);
    counter(fills().label("a", "")).add(7);
    assert_eq!(counter(fills().label("b", "2").label("a", "1")).get(), 5);
    assert_eq!(counter(fills()).get(), 7);
    assert!(server.remove("fills") && !server.remove("fills"));
    assert_eq!(counter(fills()).get(), 0);
}

#[test]
fn names_that_would_be_ambiguous_are_refused() {
    let server = quiet().build().unwrap();
    server.counter("orders.filled").unwrap();
    server.histogram("wait").unwrap();
    let labelled = |key| Metric::new("depth").label(key, "x");
    for (metric, explanation) in [
        (Metric::new(" "), "blank"),
        (Metric::new("wait"), "is a histogram"),
        (Metric::new("orders/filled_total"), "\"orders.filled\""),
        (Metric::new("wait_seconds_count"), "\"wait\""),
        (labelled("two words"), "underscores"),
        (labelled(""), "underscores"),
        (labelled("1st"), "digit"),
        (labelled("__name__"), "two underscores"),
        (labelled("quantile"), "quantile"),
    ] {
        let refusal = server.gauge(metric).unwrap_err().to_string();
        assert!(refusal.contains(explanation), "{refusal}");
    }
}
