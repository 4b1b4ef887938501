//! The time and the memory that a job costs.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use peers::{Suite, Table, nanos_per, race};

use super::contenders::{Hazq, Pool, Stp, Tokio};
use super::meters::allocated;

/// Delays of one to two hours, in random order.
pub fn distant_delays(seed: usize, count: usize) -> impl Iterator<Item = Duration> {
    const HOUR: u64 = 3_600_000_000_000;
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..count).map(move |_| Duration::from_nanos(random.u64(HOUR..2 * HOUR)))
}

fn one_word_job(word: usize) -> impl FnOnce() + Send + 'static {
    move || _ = black_box(word)
}

pub fn add_scheduling<P: Pool + Sync>(
    table: &mut Table<'_>,
    row: &str,
    count: usize,
    threads: usize,
) {
    table.cell(row, P::NAME, move || {
        let once = |_| {
            let pool = P::start();
            let (elapsed, _) = race(threads, |thread| {
                for delay in distant_delays(thread, count / threads) {
                    pool.after(delay, one_word_job(thread));
                }
                pool.settle();
            });
            elapsed
        };
        let repeats = (50_000 / count).max(1);
        nanos_per((0..repeats).map(once).sum(), repeats * count)
    });
}

pub fn scheduling(suite: &mut Suite) {
    let mut table = Table::new("Scheduling", "ns per job")
        .note("From a new pool until every job is in its heap, with random delays.")
        .against(Stp::NAME)
        .max_rounds(3);
    let million = suite.scale(1_000_000);
    for (row, count, threads) in [
        ("1 thousand", 1000, 1),
        ("1 million", million, 1),
        ("4 threads, a million", million, 4),
    ] {
        add_scheduling::<Hazq>(&mut table, row, count, threads);
        add_scheduling::<Stp>(&mut table, row, count, threads);
        add_scheduling::<Tokio>(&mut table, row, count, threads);
    }
    suite.run(table);
}

/// The nanoseconds within which the jobs are due.
const WINDOW: u64 = 10_000_000;

/// Counts jobs down, and tells when the last one ran.
struct Countdown {
    left: AtomicUsize,
    done: OnceLock<Instant>,
}

impl Countdown {
    /// Leaked, so that a job captures one word and counts no references.
    fn new(count: usize) -> &'static Self {
        let (left, done) = (AtomicUsize::new(count), OnceLock::new());
        Box::leak(Box::new(Self { left, done }))
    }

    fn job(&'static self) -> impl FnOnce() + Send + 'static {
        move || {
            if self.left.fetch_sub(1, Relaxed) == 1 {
                self.done.set(Instant::now()).unwrap();
            }
        }
    }
}

/// Times a first run on a new pool, and a second, in whatever state the first has left the pool.
fn as_they_come<P: Pool>(table: &mut Table<'_>, case: &str, count: usize, workers: usize) {
    let rows = ["new", "used"].map(|state| format!("{case}, {state}"));
    table.cells(rows, P::NAME, move || {
        let (pool, mut random) = (P::with_workers(workers), fastrand::Rng::with_seed(1));
        // As in most programs, the pool is never quite empty.
        let _distant = pool.after(Duration::from_secs(3600), || ());
        [(); 2].map(|()| {
            let (countdown, start) = (Countdown::new(count), Instant::now());
            for _ in 0..count {
                pool.after(Duration::from_nanos(random.u64(..WINDOW)), countdown.job());
            }
            nanos_per(*countdown.done.wait() - start, count)
        })
    });
}

/// The worker is held until all are scheduled and due, so every job comes out of a full heap.
pub fn all_at_once<P: Pool>(table: &mut Table<'_>, row: &str, count: usize) {
    table.cell(row, P::NAME, move || {
        let (pool, countdown) = (P::start(), Countdown::new(count));
        let (hold, released) = mpsc::channel::<()>();
        pool.after(Duration::ZERO, move || _ = released.recv());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..count {
            pool.after(Duration::from_nanos(random.u64(..WINDOW)), countdown.job());
        }
        std::thread::sleep(Duration::from_nanos(WINDOW));
        let start = Instant::now();
        drop(hold);
        nanos_per(*countdown.done.wait() - start, count)
    });
}

pub fn running(suite: &mut Suite) {
    let mut table = Table::new("Running jobs that are due within 10 ms", "ns per job")
        .note(
            "From the first schedule until the last has run. A used pool has done the same before.",
        )
        .note(
            "Overdue jobs are timed from their one worker's release. hazq has sorted them by then.",
        )
        .publish(&["hazq", Stp::NAME])
        .publish_rows(&["1 worker", "overdue"])
        .against(Stp::NAME)
        .max_rounds(3);
    let count = suite.scale(1_000_000);
    for (row, workers) in [("1 million, 1 worker", 1), ("1 million, 2 workers", 2)] {
        as_they_come::<Hazq>(&mut table, row, count, workers);
        as_they_come::<Stp>(&mut table, row, count, workers);
        as_they_come::<Tokio>(&mut table, row, count, workers);
    }
    all_at_once::<Hazq>(&mut table, "1 million, all overdue", count);
    all_at_once::<Stp>(&mut table, "1 million, all overdue", count);
    suite.run(table);
}

pub fn memory(suite: &mut Suite) {
    const COUNT: usize = 1_000_000;
    fn add<P: Pool>(table: &mut Table<'_>) {
        table.cell("1 million", P::NAME, || {
            let (before, pool) = (allocated(), P::start());
            let schedule = |delay| pool.after(delay, one_word_job(0));
            let _handles = Vec::from_iter(distant_delays(0, COUNT).map(schedule));
            pool.settle();
            (allocated() - before) as f64 / COUNT as f64
        });
    }
    let mut table = Table::new("Memory of a pending job", "bytes")
        .note("With a one-word closure and its handle, and the allocator's overhead.")
        .against(Stp::NAME)
        .max_rounds(1);
    add::<Hazq>(&mut table);
    add::<Stp>(&mut table);
    add::<Tokio>(&mut table);
    suite.run(table);
}
