//! Faults planted for the sanitizers to find. `scripts/sanitize` fails if one goes unreported.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{hint, mem, ptr, thread};

use hazq::Queue;
use hazq::hazard::{Atomic, Domain};

/// Would go unseen if the cell kept the block for reuse.
#[test]
#[ignore = "a planted fault"]
fn use_after_free() {
    let domain = Domain::new();
    let cell = Atomic::new_in(1u64, &domain);
    let unguarded = ptr::from_ref(&*cell.load());
    cell.store(2);
    domain.reclaim();
    // SAFETY: none. The guard is gone, and so is the value.
    hint::black_box(unsafe { unguarded.read_volatile() });
}

#[test]
#[ignore = "a planted fault"]
fn leak() {
    // On a thread that ends, so that no stack or thread-local still points to the nodes.
    let forget = || mem::forget(hint::black_box(Queue::from_iter((0..1000).map(Box::new))));
    thread::spawn(forget).join().unwrap();
}

/// Would go unseen if the sanitizer took the queue for a lock around everything.
#[test]
#[ignore = "a planted fault"]
fn data_race() {
    let (queue, mut value) = (Queue::<usize>::new(), 0u64);
    let address = (&raw mut value).expose_provenance();
    // SAFETY: none. The producer writes after it has handed the value over.
    let write = |address| unsafe { ptr::with_exposed_provenance_mut::<u64>(address).write(1) };
    let written = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !written.load(Relaxed) {
                thread::yield_now();
            }
            write(queue.pop().unwrap());
        });
        queue.push(address);
        write(address);
        written.store(true, Relaxed);
    });
}
