//! The clock and the futex of `event`, through std: off Linux.

use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The time at the clock's first reading: nine years, so that past deadlines keep their order.
const START: u64 = 1 << 58;

/// The time on the clock of `Instant`.
pub(crate) fn monotonic_nanos() -> u64 {
    static FIRST_READING: LazyLock<Instant> = LazyLock::new(Instant::now);
    START + FIRST_READING.elapsed().as_nanos() as u64
}

fn time_until(deadline: u64) -> Option<Duration> {
    let left = deadline.saturating_sub(monotonic_nanos());
    (left > 0).then(|| Duration::from_nanos(left))
}

/// Sleeps until the clock reaches `deadline`.
pub(crate) fn sleep_until(deadline: u64) {
    while let Some(left) = time_until(deadline) {
        std::thread::sleep(left);
    }
}

/// A counter that threads can sleep on until it changes.
#[derive(Debug, Default)]
pub(crate) struct Futex {
    value: Mutex<u32>,
    changed: Condvar,
}

impl Futex {
    pub(crate) fn value(&self) -> u32 {
        *self.lock()
    }

    /// Sleeps while the counter is `expected`, at most until `deadline`. Returns false, without
    /// sleeping, if the deadline has passed.
    pub(crate) fn wait_until(&self, expected: u32, deadline: u64) -> bool {
        let unchanged = |value: &mut u32| *value == expected;
        let wait = |left| drop((self.changed).wait_timeout_while(self.lock(), left, unchanged));
        time_until(deadline).map(wait).is_some()
    }

    pub(crate) fn increment_and_wake_all(&self) {
        let mut value = self.lock();
        *value = value.wrapping_add(1);
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, u32> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
