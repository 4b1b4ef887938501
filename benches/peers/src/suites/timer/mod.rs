//! The scheduler beside `scheduled-thread-pool`, tokio, `DelayQueue` and a bare timerfd.

mod contenders;
mod meters;
mod precision;
mod throughput;
mod timeouts;

use peers::{Suite, Table};
use tokio_util::time::DelayQueue;

use contenders::{Hazq, Stp};

pub fn run(suite: &mut Suite) {
    precision::lone_timers(suite);
    precision::timer_series(suite);
    precision::control_loop(suite);
    precision::dense_timers(suite);
    throughput::scheduling(suite);
    throughput::running(suite);
    throughput::memory(suite);
    timeouts::run(suite);
    ten_million(suite);
}

/// The same measurements at ten times the size, which is too slow to repeat.
fn ten_million(suite: &mut Suite) {
    let count = suite.scale(10_000_000);
    let mut table = Table::new("Ten million pending", "ns per job").max_rounds(1);
    throughput::add_scheduling::<Hazq>(&mut table, "schedule", count, 1);
    throughput::add_scheduling::<Stp>(&mut table, "schedule", count, 1);
    throughput::all_at_once::<Hazq>(&mut table, "run, all overdue", count);
    throughput::all_at_once::<Stp>(&mut table, "run, all overdue", count);
    timeouts::add::<Hazq>(&mut table, "random order", count, true);
    timeouts::add::<DelayQueue<usize>>(&mut table, "random order", count, true);
    suite.run(table);
}
