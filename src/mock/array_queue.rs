//! The mock of [`ArrayQueue`](crate::array_queue::ArrayQueue).

use super::fifo::{EVERYTHING, Fifo, Room, pop_batch};
use crate::std_traits::{into_iter, opaque_debug};

pub struct ArrayQueue<T>(Fifo<T>);

impl<T> ArrayQueue<T> {
    pub const DEFAULT_THREADS: usize = crate::array_queue::ArrayQueue::<T>::DEFAULT_THREADS;

    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        assert!(capacity != 0, "capacity must be non-zero");
        Self(Fifo::new(Some(capacity)))
    }

    #[track_caller]
    pub fn with_threads(capacity: usize, _threads: usize) -> Self {
        Self::new(capacity)
    }

    pub fn push(&self, value: T) -> Result<(), T> {
        self.0.offer(value, Room::Free, 0).map_or(Ok(()), Err)
    }

    pub fn force_push(&self, value: T) -> Option<T> {
        self.0.offer(value, Room::Forced, 0)
    }

    pub fn pop(&self) -> Option<T> {
        self.0.pop(EVERYTHING).ok()
    }

    pub fn push_mut(&mut self, value: T) -> Result<(), T> {
        self.push(value)
    }

    pub fn pop_mut(&mut self) -> Option<T> {
        self.pop()
    }

    pub fn push_batch(&self, values: &mut Vec<T>) -> usize {
        let before = values.len();
        let mut rest = std::mem::take(values).into_iter();
        values.extend(rest.find_map(|value| self.push(value).err()));
        values.extend(rest);
        before - values.len()
    }

    pub fn pop_batch(&self, out: &mut Vec<T>, max: usize) -> usize {
        pop_batch(out, max, || self.pop())
    }

    pub fn try_iter(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.pop())
    }

    pub fn capacity(&self) -> usize {
        self.0.capacity.expect("it is bounded")
    }

    pub fn len(&self) -> usize {
        self.0.len(EVERYTHING)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty(EVERYTHING)
    }

    pub fn is_full(&self) -> bool {
        self.len() == self.capacity()
    }
}

into_iter!(ArrayQueue);
opaque_debug!(ArrayQueue);
