//! The queue, through each way in: guests, threads with leases, and sole and shared ends.
//!
//! No method tells which of the first two a call took, so the tests arrange it. A thread gets its
//! leases within `BUSY` pushes and pops, unless others have them all.

mod linearizable;
mod lock_free;
#[cfg(not(any(hazq_no_pool, hazq_tsan)))]
mod stalled;

use common::{access, actor};
use hazq::Queue;

/// A queue that grows, or one that reuses small nodes and has leases for some threads or for all.
fn any_queue<T>() -> Queue<T> {
    match fastrand::u8(..3) {
        0 => Queue::new(),
        1 => Queue::with_capacity(16),
        _ => Queue::with_capacity_for_threads(16, 2),
    }
}

/// A queue whose leases other threads have taken, so that all later calls are guests'. Those threads
/// live until `test` returns, since a later one could inherit their leases.
fn with_guests_only<T: Default + Send>(
    capacity: usize,
    threads: usize,
    test: impl FnOnce(&Queue<T>),
) {
    let queue = &Queue::with_capacity_for_threads(capacity, threads);
    std::thread::scope(|scope| {
        let holders = Vec::from_iter((0..threads.min(8)).map(|_| actor::Actor::spawn(scope)));
        for holder in &holders {
            // Long enough also for a thread that has inherited another's favourite queue.
            holder.run(|| {
                for _ in 0..3 * access::BUSY {
                    queue.push(T::default());
                    queue.pop();
                }
            });
        }
        test(queue);
    });
}
