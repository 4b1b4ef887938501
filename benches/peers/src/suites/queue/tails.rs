//! How long single operations take.

use std::hint::black_box;
use std::iter;
use std::sync::{Mutex, mpsc};
use std::time::Instant;

use peers::workloads::{Contender, Fifo, Item, Load, Observer, Traffic, Workload, checksum};
use peers::{Suite, Table, quantile, race};

use super::rivals::{main_contenders, preallocated_contenders, usual_contenders};
use super::table;

pub fn run(suite: &mut Suite) {
    let growing = per_operation("Tails");
    tails(suite, growing, &usual_contenders::<u64, _>());
    let preallocated = per_operation("Tails, preallocated")
        .note("hazq's queue and `ArrayQueue` have room for all the items.");
    tails(suite, preallocated, &preallocated_contenders());
    producers_in_turn(suite);
}

fn per_operation(title: &str) -> Table<'static> {
    table(title, "ns per operation")
        .note("Each time includes a reading of the clock, and any interrupt or preemption.")
}

fn tails(suite: &mut Suite, table: Table, contenders: &[Contender<Tails>]) {
    let mut table = table.note("Pops that found nothing count towards the maximum only.");
    let mut load = Load::new(suite.scale(200_000));
    load.room = load.items;
    for (name, traffic) in [
        ("1 thread", Traffic::PushPop(1)),
        ("1P1C", Traffic::Stream(1, 1)),
        ("2P2C", Traffic::Stream(2, 2)),
    ] {
        for &(queue, run) in contenders {
            let rows = Tails::MEASURES.map(|measure| format!("{name}, {measure}"));
            table.cells(rows, queue, move || run(Tails(traffic), load));
        }
    }
    suite.run(table);
}

fn producers_in_turn(suite: &mut Suite) {
    let mut table = per_operation("Producers in turn")
        .max_rounds(5)
        .note("Each producer wakes, pushes one item, and wakes the next. The first also drains the queue.");
    for producers in [2, 8, 32, 128] {
        // Enough turns each for a queue that adapts to a thread's habits to have done so.
        let load = Load::new(suite.scale(5_000).max(200 * producers));
        for (queue, run) in main_contenders::<u64, InTurn>() {
            let rows = ["p50", "p99"].map(|rank| format!("{producers} producers, push {rank}"));
            table.cells(rows, queue, move || run(InTurn(producers), load));
        }
    }
    suite.run(table);
}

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
struct Tails(Traffic);

impl Tails {
    /// What the values of the outcome are.
    const MEASURES: [&str; 5] = [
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

/// So many producers that push one item each, in turn. The outcome is the median and p99 of a push.
#[derive(Clone, Copy)]
struct InTurn(usize);

impl Workload for InTurn {
    type Outcome = [f64; 2];

    fn run<Q: Fifo>(self, load: Load) -> [f64; 2] {
        let Self(producers) = self;
        let turns = load.items / producers;
        let queue = Q::new(producers);
        let drain = || iter::from_fn(|| queue.pop()).map(Item::id).sum::<u64>();
        let (wakers, turn_of): (Vec<_>, Vec<_>) = (0..producers)
            .map(|_| mpsc::sync_channel(1))
            .map(|(waker, turn)| (waker, Mutex::new(turn)))
            .unzip();
        wakers[0].send(0).unwrap();
        let (_, threads) = race(producers, |index| {
            let (mut stopwatch, mut sum) = (Stopwatch::default(), 0);
            for id in turn_of[index].lock().unwrap().iter().take(turns) {
                if index == 0 {
                    sum += drain();
                }
                // The first reading after a sleep is slow.
                black_box(Instant::now());
                stopwatch.push(|| queue.push(Q::Item::new(id)));
                wakers[(index + 1) % producers].send(id + 1).unwrap();
            }
            (stopwatch.pushes, sum)
        });
        checksum(threads[0].1 + drain(), turns * producers);
        let mut pushes: Vec<_> = threads.into_iter().flat_map(|thread| thread.0).collect();
        [0.5, 0.99].map(|fraction| quantile(&mut pushes, fraction) as f64)
    }
}
