//! Uses queues that the host lends, and one of its own.

use std::ops::Range;

use hazq::{Consumer, Producer, Queue};

static OWN: Queue<u64> = Queue::new();

#[unsafe(no_mangle)]
pub fn own_queue() -> &'static Queue<u64> {
    &OWN
}

#[unsafe(no_mangle)]
pub fn push_all(queue: &Queue<u64>, items: Range<u64>) {
    items.for_each(|item| queue.push(item));
}

#[unsafe(no_mangle)]
pub fn pop_one(queue: &Queue<u64>) -> Option<u64> {
    queue.pop()
}

/// Moves what there is from one queue to another.
#[unsafe(no_mangle)]
pub fn forward(from: &mut Consumer<u64>, to: &mut Producer<u64>) {
    while let Some(item) = from.pop() {
        to.push(item);
    }
}
