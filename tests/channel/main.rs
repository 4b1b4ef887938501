//! The channel, through its public interface.

#![cfg(not(loom))]

mod api;
mod batches;
mod blocked;
mod disconnection;
mod executor;
mod fairness;
#[cfg(all(target_os = "linux", not(miri)))]
mod fork;
mod memory;
mod messages;
mod model;
mod rendezvous;
mod rules;
mod select;
#[cfg(feature = "futures")]
mod streams;
mod stress;
mod task;
mod tasks;
mod timers;
mod waiting;

use hazq::channel::{Receiver, Sender, bounded, unbounded};

/// An unbounded channel, then one bounded at `capacity`.
fn both_kinds<T>(capacity: usize) -> [(Sender<T>, Receiver<T>); 2] {
    [unbounded(), bounded(capacity)]
}

/// One of the ways to receive, for tests that try each.
type Receive<T> = fn(&Receiver<T>) -> Option<T>;

/// A message so large that a capacity of [`LARGE_BOUND`] is not preallocated.
type Bulky = (usize, [u8; 16 << 10]);
const LARGE_BOUND: usize = hazq::channel::PREALLOCATION_LIMIT / size_of::<Bulky>() + 1;

/// A channel of capacity 1 that holds `message`.
fn full<T>(message: T) -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = bounded(1);
    sender.try_send(message).unwrap();
    (sender, receiver)
}

/// Asserts that a run of `body`, once warm, leaves the heap as it was. The harness's own threads
/// and a new peak of thread records may spoil a run or two; a leak spoils them all.
fn assert_leaks_nothing(body: impl Fn()) {
    common::isolated(|| {
        let growth = || {
            let before = common::heap::live_bytes();
            body();
            common::heap::live_bytes() - before
        };
        assert!((0..5).any(|_| growth() == 0), "{} bytes a run", growth());
    });
}
