//! A lock-free stack, written on the public API of `hazq::hazard` alone.
//!
//! Run it with `cargo run --release --example treiber_stack`.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::thread;
use std::time::Instant;

use hazq::hazard::Domain;

struct Stack<T: Send + 'static> {
    top: AtomicPtr<Node<T>>,
    domain: Domain,
}

struct Node<T> {
    /// Moved out by the thread that pops the node.
    value: ManuallyDrop<T>,
    /// Fixed once the node is on the stack.
    below: *mut Node<T>,
}

// SAFETY: whoever frees a node does not follow `below`.
unsafe impl<T: Send> Send for Node<T> {}

impl<T: Send + 'static> Stack<T> {
    fn new() -> Self {
        Self {
            top: AtomicPtr::new(ptr::null_mut()),
            domain: Domain::new(),
        }
    }

    fn push(&self, value: T) {
        let value = ManuallyDrop::new(value);
        let below = ptr::null_mut();
        let node = Box::into_raw(Box::new(Node { value, below }));
        let mut hazard = self.domain.hazard();
        loop {
            // Not read, but protected all the same: were it freed and its address used again, the
            // exchange would succeed and leave `below` a pointer to the freed node.
            let top = hazard.protect(&self.top);
            // SAFETY: the node is still private.
            unsafe { (*node).below = top };
            // Release: pairs with `protect`.
            if self
                .top
                .compare_exchange(top, node, Release, Relaxed)
                .is_ok()
            {
                return;
            }
        }
    }

    fn pop(&self) -> Option<T> {
        let mut hazard = self.domain.hazard();
        loop {
            let top = hazard.protect(&self.top);
            if top.is_null() {
                return None;
            }
            // SAFETY: a protected node is not freed. Nor can its address come back to the top of
            // the stack, so the exchange needs no tag.
            let below = unsafe { (*top).below };
            if self
                .top
                .compare_exchange(top, below, Relaxed, Relaxed)
                .is_ok()
            {
                // SAFETY: only the thread that unlinks a node reads its value.
                let value = unsafe { ptr::read(&raw const (*top).value) };
                drop(hazard);
                // SAFETY: the box is unlinked, and other readers protect it in this domain.
                unsafe { self.domain.retire(top) };
                return Some(ManuallyDrop::into_inner(value));
            }
        }
    }
}

impl<T: Send + 'static> Drop for Stack<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}

fn main() {
    const THREADS: u64 = 4;
    const ITEMS: u64 = if cfg!(miri) { 600 } else { 1_000_000 };

    let stack = Stack::new();
    let push_and_pop = |item| {
        stack.push(item);
        stack.pop().expect("each thread pushes before it pops")
    };
    let start = Instant::now();
    let sum: u64 = thread::scope(|scope| {
        let share = |first| (first..ITEMS).step_by(THREADS as usize);
        let threads: Vec<_> = (0..THREADS)
            .map(|first| scope.spawn(move || share(first).map(push_and_pop).sum::<u64>()))
            .collect();
        threads.into_iter().map(|it| it.join().unwrap()).sum()
    });
    let elapsed = start.elapsed();
    assert_eq!(sum, (0..ITEMS).sum(), "an item was lost or doubled");

    let stats = stack.domain.stats();
    println!("{THREADS} threads pushed and popped {ITEMS} items in {elapsed:.0?}");
    println!(
        "{} scans freed all but {} nodes",
        stats.scans, stats.pending
    );
    println!("reclaim() freed {} more", stack.domain.reclaim());
}
