//! Wakes the I/O thread when it sleeps, and costs no system call when it does not.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::sync::{AtomicU64, fence};

const AWAKE: u64 = 0;

/// Any thread rings; one thread sleeps.
#[derive(Default)]
pub(crate) struct Doorbell {
    /// The number of the sleep that nobody has woken the thread from yet, or `AWAKE`.
    unrung: AtomicU64,
    /// How many sleeps have begun. Touched by the sleeper only.
    sleeps: AtomicU64,
}

impl Doorbell {
    /// To be called after publishing work. `wake` must make the sleeper's next wait return.
    pub(crate) fn ring(&self, wake: impl FnOnce()) {
        // Partner of the fence in `may_sleep`. If this one is first, the sleeper sees the work; if
        // that one is, the load below sees the sleep.
        fence(SeqCst);
        let sleep = self.unrung.load(Relaxed);
        if sleep != AWAKE {
            // Wake first: a ringer frozen after the CAS would leave the others nobody to wake.
            // The number keeps a late CAS from silencing the bell for a later sleep.
            wake();
            let _ = self.unrung.compare_exchange(sleep, AWAKE, Relaxed, Relaxed);
        }
    }

    /// Whether the sleeper may wait to be woken. Either way it calls [`Self::awake`] afterwards.
    pub(crate) fn may_sleep(&self, has_work: impl FnOnce() -> bool) -> bool {
        let sleep = self.sleeps.fetch_add(1, Relaxed) + 1;
        self.unrung.swap(sleep, Relaxed);
        // Partner of the fence in `ring`.
        fence(SeqCst);
        !has_work()
    }

    pub(crate) fn awake(&self) {
        self.unrung.swap(AWAKE, Relaxed);
    }
}
