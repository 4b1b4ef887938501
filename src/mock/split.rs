//! The mocks of a queue's owned ends.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Queue;
use super::fifo::{EVERYTHING, Room, View, pop_batch};
use super::steps::Counter;

struct Shared<T> {
    queue: Queue<T>,
    producers: Counter,
    consumers: Counter,
    /// A sole producer's push is a plain store, which another thread may not see yet. Loom decides
    /// how stale a load of this count is, and so how many of those pushes a call sees.
    sole_pushes: Counter,
}

impl<T> Shared<T> {
    fn view(&self) -> View {
        // A load while there is nothing to hide would multiply the schedules of a polling loop.
        match self.queue.fifo.can_hide() {
            true => self.sole_pushes.load(Relaxed),
            false => EVERYTHING,
        }
    }
}

pub(super) fn split<T>(queue: Queue<T>) -> (Producer<T>, Consumer<T>) {
    let shared = Arc::new(Shared {
        queue,
        producers: Counter::new(1),
        consumers: Counter::new(1),
        sole_pushes: Counter::new(0),
    });
    (Producer(Arc::clone(&shared)), Consumer(shared))
}

pub struct Producer<T>(Arc<Shared<T>>);

impl<T> Producer<T> {
    fn offer(&mut self, value: T, room: Room) -> Option<T> {
        let needs = match self.0.producers.peek() {
            1 => self.0.sole_pushes.fetch_add(1, Relaxed) + 1,
            _ => 0,
        };
        self.0.queue.fifo.offer(value, room, needs)
    }

    pub fn push(&mut self, value: T) {
        self.offer(value, Room::Free);
    }

    pub fn try_push(&mut self, value: T) -> Result<(), T> {
        (self.offer(value, self.0.queue.preallocated)).map_or(Ok(()), Err)
    }

    pub fn push_batch(&mut self, values: impl IntoIterator<Item = T>) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl<T> Extend<T> for Producer<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        self.push_batch(values);
    }
}

pub struct Consumer<T>(Arc<Shared<T>>);

impl<T> Consumer<T> {
    pub fn pop(&mut self) -> Option<T> {
        self.0.queue.fifo.pop(self.0.view()).ok()
    }

    pub fn pop_batch(&mut self, out: &mut Vec<T>, max: usize) -> usize {
        pop_batch(out, max, || self.pop())
    }
}

/// What reads the same at both ends.
macro_rules! common {
    ($name:ident, $own:ident, $other:ident) => {
        impl<T> $name<T> {
            pub fn len(&self) -> usize {
                self.0.queue.fifo.len(self.0.view())
            }

            pub fn is_empty(&self) -> bool {
                self.0.queue.fifo.is_empty(self.0.view())
            }

            pub fn is_disconnected(&self) -> bool {
                self.0.$other.load(Acquire) == 0
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                self.0.$own.fetch_add(1, Relaxed);
                Self(Arc::clone(&self.0))
            }
        }

        impl<T> Drop for $name<T> {
            fn drop(&mut self) {
                self.0.$own.fetch_sub(1, Release);
            }
        }

        crate::std_traits::opaque_debug!($name);
    };
}
common!(Producer, producers, consumers);
common!(Consumer, consumers, producers);
