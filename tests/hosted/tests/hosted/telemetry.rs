//! Metrics in a stackful coroutine.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use generator::{Gn, done};
use hazq::telemetry::Counter;

use crate::migrate;
use common::watchdog;

/// A thread adds to its own lane with a plain store. A coroutine that kept the lane of the thread
/// that it has left would lose counts.
#[test]
fn a_coroutine_counts_as_it_moves_between_threads() {
    const COUNTS: u64 = 20_000_000;
    static COUNTER: LazyLock<Counter> = LazyLock::new(Counter::new);
    let _watchdog = watchdog();
    let coroutine = Gn::new_scoped(|mut scope| {
        for count in 0..COUNTS {
            COUNTER.increment();
            if count % 100_000 == 0 {
                scope.yield_(());
            }
        }
        done!()
    });
    let expected = AtomicU64::new(COUNTS);
    migrate(coroutine, || {
        (0..10_000).for_each(|_| COUNTER.increment());
        expected.fetch_add(10_000, Relaxed);
        thread::yield_now();
    });
    assert_eq!(COUNTER.get(), expected.into_inner());
}
