//! The driver that needs only std.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Driver;
use crate::timer::clock::NEVER;
use crate::timer::lock;

/// One of the waiting threads waits with a timeout, so that a deadline wakes only that one.
#[derive(Default)]
pub(crate) struct PortableDriver {
    events: Mutex<PendingEvents>,
    changed: Condvar,
}

struct PendingEvents {
    woken: bool,
    armed: u64,
    /// Some thread's wait times out by this time.
    watched: u64,
}

impl Default for PendingEvents {
    fn default() -> Self {
        Self {
            woken: false,
            armed: NEVER,
            watched: NEVER,
        }
    }
}

impl PortableDriver {
    /// Unlocks, and has a thread watch the timer if none does.
    fn hand_over(&self, events: MutexGuard<'_, PendingEvents>) {
        let unwatched = events.armed < events.watched;
        drop(events);
        if unwatched {
            self.changed.notify_one();
        }
    }
}

impl Driver for PortableDriver {
    fn wake(&self) {
        lock(&self.events).woken = true;
        self.changed.notify_one();
    }

    fn arm(&self, time: u64) {
        let mut events = lock(&self.events);
        events.armed = time;
        self.hand_over(events);
    }

    fn wait(&self) {
        let mut events = lock(&self.events);
        while !std::mem::take(&mut events.woken) {
            let (now, time) = (self.now(), events.armed);
            if time <= now {
                events.armed = NEVER;
                break;
            } else if time < events.watched {
                events.watched = time;
                let left = Duration::from_nanos(time - now);
                let waited = self.changed.wait_timeout(events, left);
                events = waited.unwrap_or_else(PoisonError::into_inner).0;
                if events.watched == time {
                    events.watched = NEVER;
                }
            } else {
                events = (self.changed.wait(events)).unwrap_or_else(PoisonError::into_inner);
            }
        }
        self.hand_over(events);
    }
}
