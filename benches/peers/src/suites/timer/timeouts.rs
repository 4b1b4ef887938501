//! Pushing timeouts back and cancelling them, as a server does.

use std::hint::black_box;
use std::time::{Duration, Instant};

use hazq::timer::{Entry, Timer, Timers};
use peers::{Suite, Table, nanos_per};
use tokio::runtime::Builder;
use tokio_util::time::{DelayQueue, delay_queue};

use super::contenders::{Hazq, Pool};
use super::throughput::distant_delays;

/// Later than every distant delay.
const EXTENSION: Duration = Duration::from_secs(3 * 3600);

pub trait Timeouts {
    const NAME: &str;
    type Key;

    fn create() -> Self;
    fn insert(&mut self, delay: Duration, connection: usize) -> Self::Key;
    /// Finishes whatever work the inserts have left.
    fn file(&mut self) {}
    fn push_back(&mut self, key: &Self::Key, delay: Duration);
    fn cancel(&mut self, key: Self::Key);
}

impl Timeouts for Hazq {
    const NAME: &str = "hazq";
    type Key = Timer;

    fn create() -> Self {
        Self::start()
    }

    fn insert(&mut self, delay: Duration, connection: usize) -> Timer {
        self.after(delay, move || _ = black_box(connection))
    }

    fn file(&mut self) {
        self.settle();
    }

    fn push_back(&mut self, timer: &Timer, delay: Duration) {
        assert!(timer.reschedule_after(delay));
    }

    fn cancel(&mut self, timer: Timer) {
        assert!(timer.cancel());
    }
}

impl Timeouts for Timers<usize> {
    const NAME: &str = "hazq Timers";
    type Key = Entry<usize>;

    fn create() -> Self {
        Self::new().unwrap()
    }

    fn insert(&mut self, delay: Duration, connection: usize) -> Self::Key {
        self.schedule_after(delay, connection).unwrap()
    }

    fn file(&mut self) {
        assert_eq!(self.pop_due(), None);
    }

    fn push_back(&mut self, entry: &Self::Key, delay: Duration) {
        assert!(entry.reschedule_after(delay));
    }

    fn cancel(&mut self, entry: Self::Key) {
        assert!(entry.cancel());
    }
}

impl Timeouts for DelayQueue<usize> {
    const NAME: &str = "DelayQueue";
    type Key = delay_queue::Key;

    fn create() -> Self {
        Self::new()
    }

    fn insert(&mut self, delay: Duration, connection: usize) -> Self::Key {
        self.insert(connection, delay)
    }

    fn push_back(&mut self, key: &Self::Key, delay: Duration) {
        self.reset(key, delay);
    }

    fn cancel(&mut self, key: Self::Key) {
        black_box(self.remove(&key));
    }
}

/// The time to push each of `count` timeouts back, and then to cancel each.
fn measure<T: Timeouts>(count: usize, shuffled: bool) -> [f64; 2] {
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    let (_context, mut timeouts) = (runtime.enter(), T::create());
    let (mut random, mut spent) = (fastrand::Rng::with_seed(1), [Duration::ZERO; 2]);
    let repeats = (100_000 / count).max(1);
    for _ in 0..repeats {
        let insert = |(connection, delay)| timeouts.insert(delay, connection);
        let mut keys = Vec::from_iter(distant_delays(0, count).enumerate().map(insert));
        timeouts.file();
        let mut reorder = |keys: &mut [T::Key]| shuffled.then(|| random.shuffle(keys));
        reorder(&mut keys);
        let start = Instant::now();
        keys.iter()
            .for_each(|key| timeouts.push_back(key, EXTENSION));
        spent[0] += start.elapsed();
        reorder(&mut keys);
        let start = Instant::now();
        keys.drain(..).for_each(|key| timeouts.cancel(key));
        spent[1] += start.elapsed();
    }
    spent.map(|time| nanos_per(time, repeats * count))
}

pub fn add<T: Timeouts>(table: &mut Table<'_>, case: &str, count: usize, shuffled: bool) {
    let rows = ["push back", "cancel"].map(|operation| format!("{operation}, {case}"));
    table.cells(rows, T::NAME, move || measure::<T>(count, shuffled));
}

pub fn run(suite: &mut Suite) {
    let mut table = Table::new("Pushing back and cancelling timeouts", "ns per call")
        .note("In random order, unless it says otherwise. Cancelling also drops the handle.")
        .note("`DelayQueue` has one owner; hazq's calls may come from any thread.")
        .against("DelayQueue")
        .max_rounds(3);
    let million = suite.scale(1_000_000);
    for (case, count, shuffled) in [
        ("1 thousand", 1000, true),
        ("1 million", million, true),
        ("1 million in order", million, false),
    ] {
        add::<Hazq>(&mut table, case, count, shuffled);
        add::<Timers<usize>>(&mut table, case, count, shuffled);
        add::<DelayQueue<usize>>(&mut table, case, count, shuffled);
    }
    suite.run(table);
}
