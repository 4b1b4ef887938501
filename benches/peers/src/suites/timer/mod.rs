//! The scheduler beside `scheduled-thread-pool`, tokio, `DelayQueue` and a bare timerfd.

mod contenders;
mod meters;
mod precision;
mod throughput;
mod timeouts;

use peers::Suite;

pub fn run(suite: &mut Suite) {
    precision::lone_timers(suite);
    precision::timer_series(suite);
    precision::control_loop(suite);
    precision::background_cost(suite);
    throughput::scheduling(suite);
    throughput::running(suite);
    throughput::memory(suite);
    timeouts::run(suite);
}

/// Row names and numbers of pending jobs. The largest is for the contenders that manage it quickly.
const SIZES: [(&str, usize); 3] = [
    ("1 thousand", 1000),
    ("1 million", 1_000_000),
    ("10 million", 10_000_000),
];
