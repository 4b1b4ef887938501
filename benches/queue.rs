//! `Queue` beside the queues that the standard library's parts make. `benches/peers` has the rivals.

// Public, because the `peers` package uses parts of it that this benchmark does not.
pub mod workloads;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};

use workloads::{CondvarQueue, Contender, Load, PATTERNS, SEVEN, Workload};

/// Criterion warms up with a few items, for which starting threads would be all the work.
const MIN_ITEMS: u64 = 10_000;

fn compare<W: Workload<Outcome = Duration>>(criterion: &mut Criterion, name: &str, workload: W) {
    let contenders: &[Contender<W>] = &[
        ("hazq", W::run::<hazq::Queue<u64>>),
        ("mutex", W::run::<Mutex<VecDeque<u64>>>),
        ("mutex and condvar", W::run::<CondvarQueue<u64>>),
    ];
    let mut group = criterion.benchmark_group(name);
    group
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(1));
    for &(queue, run) in contenders {
        group.bench_function(queue, |bencher| {
            bencher.iter_custom(|wanted| {
                let items = wanted.max(MIN_ITEMS);
                run(workload, Load::new(items as usize)).mul_f64(wanted as f64 / items as f64)
            });
        });
    }
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for (name, traffic) in SEVEN {
        compare(&mut criterion, name, traffic);
    }
    for (name, pattern) in PATTERNS {
        compare(&mut criterion, name, pattern);
    }
    criterion.final_summary();
}
