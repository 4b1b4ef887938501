//! Starts threads together and times them.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// Runs `body(index)` on `threads` new threads that start together. Returns the time from the
/// first start to the last finish, and what each thread returned, in the order of the indices.
pub fn race<R: Send>(threads: usize, body: impl Fn(usize) -> R + Sync) -> (Duration, Vec<R>) {
    // Compiled once rather than for each workload and contender, which keeps the build short.
    race_dyn(threads, &body)
}

fn race_dyn<R: Send>(threads: usize, body: &(dyn Fn(usize) -> R + Sync)) -> (Duration, Vec<R>) {
    let arrived = AtomicUsize::new(0);
    let run = |index| {
        // Threads that sleep at a barrier tend to wake on one core. These stay runnable, so the
        // kernel has spread them out by the time they start.
        arrived.fetch_add(1, Relaxed);
        while arrived.load(Relaxed) < threads {
            thread::yield_now();
        }
        let start = Instant::now();
        let result = body(index);
        (start, Instant::now(), result)
    };
    let (starts, ends, results): (Vec<_>, Vec<_>, Vec<_>) = thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|i| scope.spawn(move || run(i))).collect();
        handles
            .into_iter()
            .map(|handle| handle.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    });
    let span = ends.iter().max().zip(starts.iter().min());
    let (&last, &first) = span.expect("a race needs a thread");
    (last - first, results)
}
