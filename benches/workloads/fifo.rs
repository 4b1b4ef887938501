//! What a workload needs of a queue, for hazq's and for those made of the standard library's parts.

use std::collections::VecDeque;
use std::iter;
use std::sync::{Condvar, Mutex};

use super::Item;

/// A queue for many producers and many consumers.
pub trait Fifo: Sync {
    /// What it holds.
    type Item: Item;

    /// An empty queue. Only a bounded one may look at `room`, the capacity that it is to have.
    fn new(room: usize) -> Self;

    /// Adds at the back.
    fn push(&self, item: Self::Item);

    /// Takes from the front, without waiting.
    fn pop(&self) -> Option<Self::Item>;

    /// Like `pop`, but a queue that can sleep until an item comes does so.
    #[inline]
    fn pop_or_sleep(&self) -> Option<Self::Item> {
        self.pop()
    }

    /// Adds several items, in the fastest way that the queue offers.
    #[inline]
    fn push_batch(&self, items: impl ExactSizeIterator<Item = Self::Item>) {
        items.for_each(|item| self.push(item));
    }

    /// Appends up to `max` items to `out`, in the fastest way that the queue offers.
    #[inline]
    fn pop_batch(&self, out: &mut Vec<Self::Item>, max: usize) {
        out.extend(iter::from_fn(|| self.pop()).take(max));
    }
}

impl<T: Item> Fifo for hazq::Queue<T> {
    type Item = T;

    fn new(_room: usize) -> Self {
        Self::new()
    }

    #[inline]
    fn push(&self, item: T) {
        self.push(item);
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        self.pop()
    }

    #[inline]
    fn push_batch(&self, items: impl ExactSizeIterator<Item = T>) {
        self.push_batch(items);
    }

    #[inline]
    fn pop_batch(&self, out: &mut Vec<T>, max: usize) {
        self.pop_batch(out, max);
    }
}

impl<T: Item> Fifo for Mutex<VecDeque<T>> {
    type Item = T;

    fn new(_room: usize) -> Self {
        Self::default()
    }

    #[inline]
    fn push(&self, item: T) {
        self.lock().unwrap().push_back(item);
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        self.lock().unwrap().pop_front()
    }

    #[inline]
    fn push_batch(&self, items: impl ExactSizeIterator<Item = T>) {
        self.lock().unwrap().extend(items);
    }

    #[inline]
    fn pop_batch(&self, out: &mut Vec<T>, max: usize) {
        let mut items = self.lock().unwrap();
        let count = max.min(items.len());
        out.extend(items.drain(..count));
    }
}

/// The textbook blocking queue.
#[derive(Debug)]
pub struct CondvarQueue<T> {
    items: Mutex<VecDeque<T>>,
    filled: Condvar,
}

impl<T: Item> Fifo for CondvarQueue<T> {
    type Item = T;

    fn new(_room: usize) -> Self {
        Self {
            items: Mutex::default(),
            filled: Condvar::new(),
        }
    }

    #[inline]
    fn push(&self, item: T) {
        self.items.push(item);
        self.filled.notify_one();
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        self.items.pop()
    }

    #[inline]
    fn pop_or_sleep(&self) -> Option<T> {
        let items = self.items.lock().unwrap();
        self.filled
            .wait_while(items, |items| items.is_empty())
            .unwrap()
            .pop_front()
    }

    #[inline]
    fn push_batch(&self, items: impl ExactSizeIterator<Item = T>) {
        self.items.push_batch(items);
        self.filled.notify_all();
    }

    #[inline]
    fn pop_batch(&self, out: &mut Vec<T>, max: usize) {
        self.items.pop_batch(out, max);
    }
}
