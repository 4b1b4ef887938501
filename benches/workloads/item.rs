//! What travels through the queues.

use std::hint::black_box;

/// A value that carries a number.
pub trait Item: Send + 'static {
    /// The item that carries `id`.
    fn new(id: u64) -> Self;
    /// Consumes the item.
    fn id(self) -> u64;
}

impl Item for u64 {
    #[inline]
    fn new(id: u64) -> Self {
        id
    }

    #[inline]
    fn id(self) -> u64 {
        self
    }
}

impl<const WORDS: usize> Item for [u64; WORDS] {
    #[inline]
    fn new(id: u64) -> Self {
        [id; WORDS]
    }

    #[inline]
    fn id(self) -> u64 {
        // Or the compiler could move just one word out of the queue.
        black_box(&self)[WORDS - 1]
    }
}

impl Item for Box<u64> {
    #[inline]
    fn new(id: u64) -> Self {
        Box::new(id)
    }

    #[inline]
    fn id(self) -> u64 {
        *self
    }
}
