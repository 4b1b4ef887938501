//! A global allocator that samples into a queue, and so calls hazq from inside hazq.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{hint, iter, thread};

use hazq::Queue;

use common::access::BUSY;
use common::{heap, isolated};

static SAMPLES: Queue<usize> = Queue::new();
static TAKEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many of this thread's calls to the allocator pass before each is sampled.
    static UNSAMPLED: Cell<usize> = const { Cell::new(usize::MAX) };
}

fn take_sample() {
    SAMPLES.push(TAKEN.fetch_add(1, SeqCst));
}

/// As a profiler does, it leaves out the allocations that sampling itself makes.
fn on_allocation() {
    let unsampled = UNSAMPLED.replace(usize::MAX);
    if unsampled == 0 {
        take_sample();
    }
    UNSAMPLED.set(unsampled.saturating_sub(1));
}

/// Runs `work(index)` on so many threads at once, which return the samples that they popped. Every
/// sample must arrive, those of a thread's exit included.
fn assert_samples_arrive(threads: usize, work: fn(usize) -> Vec<usize>) {
    heap::HOOK.set(on_allocation).unwrap();
    let threads: Vec<_> = (0..threads)
        .map(|index| thread::spawn(move || work(index)))
        .collect();
    let popped = threads.into_iter().map(|thread| thread.join().unwrap());
    let mut samples: Vec<_> = popped.flatten().collect();
    samples.extend(iter::from_fn(|| SAMPLES.pop()));
    samples.sort_unstable();
    assert!(!samples.is_empty());
    assert!(
        samples.into_iter().eq(0..TAKEN.load(SeqCst)),
        "lost or doubled"
    );
}

/// Whichever of the allocations that set a thread up is the first to be sampled.
#[test]
fn the_allocator_may_push_while_a_thread_registers() {
    const FIRST_USES: &[fn()] = &[
        hazq::prepare_thread,
        || (0..BUSY).for_each(|_| take_sample()),
        || {
            let queue = Queue::new();
            (0..BUSY).for_each(|item| queue.push(item));
        },
        #[cfg(feature = "hazard")]
        || drop(hazq::hazard::Atomic::new(0).load()),
    ];
    isolated(|| {
        assert_samples_arrive(12 * FIRST_USES.len(), |index| {
            UNSAMPLED.set(index / FIRST_USES.len());
            FIRST_USES[index % FIRST_USES.len()]();
            Vec::new()
        });
    });
}

#[test]
fn the_allocator_may_push_while_queues_grow_and_shrink() {
    isolated(|| {
        assert_samples_arrive(3, |_| {
            UNSAMPLED.set(0);
            let mut samples = Vec::new();
            for burst in [1, BUSY, 50_000, 3] {
                for other in [(); 20].map(|()| Queue::new()) {
                    (0..BUSY).for_each(|item| other.push(Box::new(item)));
                    assert!(iter::from_fn(|| other.pop()).map(|item| *item).eq(0..BUSY));
                }
                // Here the allocator interrupts calls to its own queue.
                (0..burst).for_each(|_| take_sample());
                samples.extend((0..burst).map_while(|_| SAMPLES.pop()));
                let allocating = |_| *hint::black_box(Box::new(TAKEN.fetch_add(1, SeqCst)));
                SAMPLES.push_batch((0..burst).map(allocating));
                SAMPLES.pop_batch(&mut samples, usize::MAX);
            }
            samples
        });
    });
}
