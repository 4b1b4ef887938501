//! Models of the channel. A lost wake-up shows as a deadlock, or as a task that was never woken.
//!
//! Threads park only where they are spawned and not joining: loom lets a late `unpark` end a `join`.

mod waiting;
mod whole;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

/// A task that is polled by hand. Its flag is not loom's, so a wake-up orders nothing.
#[derive(Default)]
struct Task(AtomicBool);

impl Task {
    fn new() -> (Arc<Self>, Waker) {
        let task = Arc::new(Self::default());
        (Arc::clone(&task), task.into())
    }

    fn is_woken(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}
