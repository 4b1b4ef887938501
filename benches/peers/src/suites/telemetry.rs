//! Recording to hazq's metrics, beside the `metrics` crate's Prometheus recorder.
//!
//! Both sides record through handles that were registered beforehand, which is the fastest way to
//! use either. What `metrics` leaves to its upkeep task is not timed.

use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use hazq::telemetry::Server;
use metrics_exporter_prometheus::PrometheusBuilder;
use peers::{Suite, Table, nanos_per, race};

#[derive(Clone, Copy)]
struct Threads {
    busy: usize,
    /// These record once beforehand, and stay alive.
    idle: usize,
}

const CASES: [(&str, Threads); 4] = [
    ("1 thread", Threads { busy: 1, idle: 0 }),
    ("2 threads", Threads { busy: 2, idle: 0 }),
    ("5th thread", Threads { busy: 1, idle: 4 }),
    ("5th and 6th", Threads { busy: 2, idle: 4 }),
];

/// Nanoseconds that each busy thread takes for a call, when all make them at once.
fn time(threads: Threads, calls: usize, record: impl Fn(u64) + Sync) -> f64 {
    // Latencies from 1 to 100 µs, so that a histogram's buckets are not predictable.
    let mut random = fastrand::Rng::with_seed(1);
    let samples: [u64; 1024] = std::array::from_fn(|_| random.u64(1_000..100_000));
    let meet = Barrier::new(threads.idle + 1);
    thread::scope(|scope| {
        for _ in 0..threads.idle {
            scope.spawn(|| {
                record(1);
                meet.wait();
                meet.wait();
            });
        }
        meet.wait();
        let (elapsed, _) = race(threads.busy, |_| {
            for call in 0..calls {
                black_box(&record)(samples[call % samples.len()]);
            }
        });
        meet.wait();
        nanos_per(elapsed, calls)
    })
}

/// Runs `measure` with a fresh server that shows its metrics to nobody.
fn ours(measure: impl FnOnce(&Server) -> std::io::Result<f64>) -> f64 {
    measure(&Server::builder().build().unwrap()).unwrap()
}

/// Runs `measure` with a fresh Prometheus recorder.
fn theirs(measure: impl FnOnce() -> f64) -> f64 {
    metrics::with_local_recorder(&PrometheusBuilder::new().build_recorder(), measure)
}

pub fn run(suite: &mut Suite) {
    let calls = suite.scale(1_000_000);
    let mut table = Table::new("Recording a metric", "ns per call")
        .against("metrics")
        .publish(&["hazq", "metrics"])
        .publish_rows(&["1 thread", "counter, 5th thread"])
        .note("All threads record to the same metric.")
        .note("hazq's counters and histograms give their first four threads memory of their own.")
        .mean();
    for (who, threads) in CASES {
        let row = format!("counter, {who}");
        table.cell(&row, "hazq", move || {
            ours(|server| {
                let counter = server.counter("orders")?;
                Ok(time(threads, calls, |amount| counter.add(amount)))
            })
        });
        table.cell(&row, "metrics", move || {
            theirs(|| {
                let counter = metrics::counter!("orders");
                time(threads, calls, |amount| counter.increment(amount))
            })
        });

        let row = format!("gauge, {who}");
        table.cell(&row, "hazq", move || {
            ours(|server| {
                let gauge = server.gauge("depth")?;
                Ok(time(threads, calls, |level| gauge.set(level as f64)))
            })
        });
        table.cell(&row, "metrics", move || {
            theirs(|| {
                let gauge = metrics::gauge!("depth");
                time(threads, calls, |level| gauge.set(level as f64))
            })
        });

        let row = format!("histogram, {who}");
        table.cell(&row, "hazq", move || {
            ours(|server| {
                let histogram = server.histogram("latency")?;
                Ok(time(threads, calls, |nanos| {
                    histogram.record(Duration::from_nanos(nanos))
                }))
            })
        });
        table.cell(&row, "metrics", move || {
            theirs(|| {
                let histogram = metrics::histogram!("latency");
                time(threads, calls, |nanos| {
                    histogram.record(Duration::from_nanos(nanos))
                })
            })
        });
    }
    suite.run(table);
}
