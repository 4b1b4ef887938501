//! The interface of `clock.rs` through std: off Linux, and under Miri.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// The time at the clock's first reading: nine years, so that past deadlines keep their order.
const START: u64 = 1 << 58;

/// The time on the clock of `Instant`.
pub(crate) fn monotonic_nanos() -> u64 {
    static FIRST_READING: LazyLock<Instant> = LazyLock::new(Instant::now);
    START + FIRST_READING.elapsed().as_nanos() as u64
}

/// Sleeps until the clock reaches `deadline`.
pub(crate) fn sleep_until(deadline: u64) {
    let left = deadline.saturating_sub(monotonic_nanos());
    std::thread::sleep(Duration::from_nanos(left));
}
