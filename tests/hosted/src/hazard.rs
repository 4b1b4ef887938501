//! Uses cells that the host lends, and one of its own.

use hazq::Queue;
use hazq::hazard::Atomic;

/// Holds a guard of `cell` while it calls `meanwhile`.
#[unsafe(no_mangle)]
pub fn while_guarding(cell: &Atomic<Box<dyn Send + Sync>>, meanwhile: &dyn Fn()) {
    let _guard = cell.load();
    meanwhile();
}

#[unsafe(no_mangle)]
pub fn store(cell: &Atomic<Box<dyn Send + Sync>>, value: Box<dyn Send + Sync>) {
    cell.store(value);
}

#[unsafe(no_mangle)]
pub fn use_a_cell() -> u8 {
    *Atomic::new(1).swap(2)
}

#[unsafe(no_mangle)]
pub fn use_a_queue_briefly() -> Option<u8> {
    let queue = Queue::new();
    queue.push(1);
    queue.pop()
}

#[unsafe(no_mangle)]
pub fn use_everything() -> u8 {
    let queue = Queue::new();
    for item in 0..2000 {
        queue.push(item);
        assert_eq!(queue.pop(), Some(item));
    }
    hazq::prepare_thread();
    use_a_cell()
}
