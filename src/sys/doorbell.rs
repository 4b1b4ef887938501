//! Wakes a sleeping thread, and spares the system call when that is not needed.
//!
//! The bell is *armed* or not. A ring of an armed bell wakes a thread and disarms it, and any other
//! ring does nothing. A thread arms the bell and then looks for work, before it sleeps. So work
//! that was published before a ring is found by that look, or the ring wakes a thread.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::sync::{AtomicU64, fence};

const DISARMED: u64 = 0;

/// Any thread rings, and any number sleep. It starts disarmed.
#[derive(Default)]
pub(crate) struct Doorbell {
    /// The number of the latest arming, or `DISARMED`.
    armed: AtomicU64,
    armings: AtomicU64,
}

impl Doorbell {
    /// To be called after publishing work. `wake` must end one wait, now or when the next begins.
    pub(crate) fn ring(&self, wake: impl FnOnce()) {
        // Partner: the fence in `arm`. If this one is first, the sleeper sees the work; if that
        // one is, the load below sees the arming.
        fence(SeqCst);
        let arming = self.armed.load(Relaxed);
        if arming != DISARMED {
            // Wake first: a ringer frozen after the CAS would leave the others nobody to wake.
            // The number keeps a late CAS from undoing a later arming.
            wake();
            let _ = (self.armed).compare_exchange(arming, DISARMED, Relaxed, Relaxed);
        }
    }

    /// To be called after each wait, before the last look for work that precedes the next.
    pub(crate) fn arm(&self) {
        let arming = self.armings.fetch_add(1, Relaxed) + 1;
        self.armed.swap(arming, Relaxed);
        // Partner: the fence in `ring`.
        fence(SeqCst);
    }

    /// For a bell with one sleeper, which knows when nobody needs waking.
    #[cfg(all(target_os = "linux", feature = "telemetry"))]
    pub(crate) fn disarm(&self) {
        self.armed.swap(DISARMED, Relaxed);
    }
}
