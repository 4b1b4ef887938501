//! A counter that threads can sleep on until it changes.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::clock::monotonic_nanos;
use crate::sys::futex;

#[derive(Debug, Default)]
pub(crate) struct Futex(AtomicU32);

impl Futex {
    pub(crate) fn value(&self) -> u32 {
        // Partner: `increment_and_wake_all`.
        // Loom cannot see this: the kernel reads the counter, so the models use a stand-in.
        self.0.load(Acquire)
    }

    /// Sleeps while the counter is `expected`, at most until `deadline` on the monotonic clock. It
    /// may return for no reason. Returns false, without sleeping, if the deadline has passed.
    pub(crate) fn wait_until(&self, expected: u32, deadline: u64) -> bool {
        let left = std::time::Duration::from_nanos(deadline.saturating_sub(monotonic_nanos()));
        if left.is_zero() {
            return false;
        }
        futex::wait(&self.0, expected, Some(left));
        true
    }

    pub(crate) fn increment_and_wake_all(&self) {
        // Loom cannot see this: as in `value`.
        self.0.fetch_add(1, Release);
        futex::wake(&self.0, i32::MAX);
    }
}
