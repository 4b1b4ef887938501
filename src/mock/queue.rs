//! The mock of [`Queue`](crate::queue::Queue).

use super::fifo::{EVERYTHING, Fifo, Room, pop_batch};
use super::split::{self, Consumer, Producer};
use crate::std_traits::{growable, into_iter, opaque_debug};

pub struct Queue<T> {
    pub(super) fifo: Fifo<T>,
    /// `try_push` succeeds only as far as it is promised to.
    pub(super) preallocated: Room,
}

impl<T> Queue<T> {
    pub const DEFAULT_THREADS: usize = crate::queue::Queue::<T>::DEFAULT_THREADS;

    pub const fn new() -> Self {
        Self {
            fifo: Fifo::new(None),
            preallocated: Room::Below(0),
        }
    }

    pub fn with_capacity(items: usize) -> Self {
        Self {
            fifo: Fifo::new(None),
            preallocated: Room::Below(items),
        }
    }

    pub fn with_capacity_for_threads(items: usize, _threads: usize) -> Self {
        Self::with_capacity(items)
    }

    pub fn push(&self, value: T) {
        self.fifo.offer(value, Room::Free, 0);
    }

    pub fn try_push(&self, value: T) -> Result<(), T> {
        (self.fifo.offer(value, self.preallocated, 0)).map_or(Ok(()), Err)
    }

    pub fn pop(&self) -> Option<T> {
        self.fifo.pop(EVERYTHING).ok()
    }

    pub fn push_mut(&mut self, value: T) {
        self.push(value);
    }

    pub fn pop_mut(&mut self) -> Option<T> {
        self.pop()
    }

    pub fn push_batch(&self, values: impl IntoIterator<Item = T>) {
        values.into_iter().for_each(|value| self.push(value));
    }

    pub fn pop_batch(&self, out: &mut Vec<T>, max: usize) -> usize {
        pop_batch(out, max, || self.pop())
    }

    pub fn len(&self) -> usize {
        self.fifo.len(EVERYTHING)
    }

    pub fn is_empty(&self) -> bool {
        self.fifo.is_empty(EVERYTHING)
    }

    pub fn split(self) -> (Producer<T>, Consumer<T>) {
        split::split(self)
    }
}

growable!(Queue);
into_iter!(Queue);
opaque_debug!(Queue);
