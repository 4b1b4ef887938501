//! How long single operations take.

use std::time::Instant;

use peers::quantile;
use peers::workloads::{Fifo, Load, Observer, Traffic, Workload};

/// Times each operation of one thread, in nanoseconds.
#[derive(Default)]
pub struct Stopwatch {
    pub pushes: Vec<u64>,
    /// Only those that returned an item: a consumer's many polls would hide its slow pops.
    pub pops: Vec<u64>,
    /// Of all operations.
    pub longest: u64,
}

impl Stopwatch {
    #[inline]
    fn time<R>(&mut self, operation: impl FnOnce() -> R) -> (R, u64) {
        let start = Instant::now();
        let result = operation();
        let nanos = start.elapsed().as_nanos() as u64;
        self.longest = self.longest.max(nanos);
        (result, nanos)
    }
}

impl Observer for Stopwatch {
    #[inline]
    fn push(&mut self, push: impl FnOnce()) {
        let ((), nanos) = self.time(push);
        self.pushes.push(nanos);
    }

    #[inline]
    fn pop<T>(&mut self, pop: impl FnOnce() -> Option<T>) -> Option<T> {
        let (item, nanos) = self.time(pop);
        if item.is_some() {
            self.pops.push(nanos);
        }
        item
    }
}

/// Traffic in which every operation is timed.
#[derive(Clone, Copy)]
pub struct Tails(pub Traffic);

impl Tails {
    /// What the values of the outcome are.
    pub const MEASURES: [&str; 5] = [
        "push p99.9",
        "pop p99.9",
        "push p99.99",
        "pop p99.99",
        "maximum",
    ];
}

impl Workload for Tails {
    type Outcome = [f64; 5];

    fn run<Q: Fifo>(self, load: Load) -> [f64; 5] {
        let mut all = Stopwatch::default();
        for thread in self.0.observe::<Q, Stopwatch>(load).1 {
            all.pushes.extend(thread.pushes);
            all.pops.extend(thread.pops);
            all.longest = all.longest.max(thread.longest);
        }
        [
            quantile(&mut all.pushes, 0.999),
            quantile(&mut all.pops, 0.999),
            quantile(&mut all.pushes, 0.9999),
            quantile(&mut all.pops, 0.9999),
            all.longest,
        ]
        .map(|nanos| nanos as f64)
    }
}
