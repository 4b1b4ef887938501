//! The queue, through each way in: occasional calls, cached cursors, and sole and shared ends.
//!
//! No method tells which of the first two a call took, so the tests arrange it. A thread earns a
//! cursor within `BUSY` calls, but never on a preallocated queue unless it is prepared.

#[path = "../../queue/access.rs"]
mod access;
mod linearizable;
mod lock_free;
#[cfg(not(any(hazq_no_pool, hazq_tsan)))]
mod stalled;

use hazq::Queue;

/// A queue that grows, or one that reuses small nodes and has cursors for some threads or for all.
fn any_queue<T>() -> Queue<T> {
    match fastrand::u8(..3) {
        0 => Queue::new(),
        1 => Queue::with_capacity(16),
        _ => Queue::with_capacity_for_threads(16, 2),
    }
}
