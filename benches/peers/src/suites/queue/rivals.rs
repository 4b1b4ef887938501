//! The queues that are compared, each through its interface for many producers and consumers.

use std::collections::VecDeque;
use std::thread;

use concurrent_queue::ConcurrentQueue;
use crossbeam_queue::{ArrayQueue, SegQueue};
use faaa_queue::FAAAQueue;
use peers::workloads::{Contender, Fifo, Item, Workload};
use ubq::UBQ;

pub const HAZQ: &str = "hazq";
pub const SEG_QUEUE: &str = "SegQueue";
pub const STD_MUTEX: &str = "std mutex";
pub const ARRAY_QUEUE: &str = "ArrayQueue";

/// `W`, compiled for each queue of `T`.
pub fn contenders<T: Item, W: Workload>() -> Vec<Contender<W>> {
    vec![
        (HAZQ, W::run::<hazq::Queue<T>>),
        (SEG_QUEUE, W::run::<Rival<SegQueue<T>>>),
        ("rapidfire", W::run::<Rapidfire<T>>),
        #[cfg(feature = "queue")]
        ("concurrent-queue", W::run::<Rival<ConcurrentQueue<T>>>),
        #[cfg(feature = "queue")]
        ("ubq", W::run::<Rival<UBQ<T>>>),
        #[cfg(feature = "queue")]
        ("faaa_queue", W::run::<Rival<FAAAQueue<T>>>),
        #[cfg(feature = "queue")]
        (STD_MUTEX, W::run::<std::sync::Mutex<VecDeque<T>>>),
        #[cfg(feature = "queue")]
        (
            "parking_lot",
            W::run::<Rival<parking_lot::Mutex<VecDeque<T>>>>,
        ),
        #[cfg(feature = "queue")]
        (ARRAY_QUEUE, W::run::<Rival<ArrayQueue<T>>>),
    ]
}

/// Lets this crate implement `Fifo` for another crate's type.
struct Rival<Q>(Q);

/// Implements `Fifo` from an expression for each of `new`, `push` and `pop`, and any further methods.
macro_rules! rival {
    (
        $type:ty,
        new: |$room:pat_param| $new:expr,
        push: |$queue:ident, $item:ident| $push:expr,
        pop: $pop:expr,
        $($method:item)*
    ) => {
        impl<T: Item> Fifo for Rival<$type> {
            type Item = T;

            fn new($room: usize) -> Self {
                Self($new)
            }

            #[inline]
            fn push(&self, $item: T) {
                let $queue = &self.0;
                $push
            }

            #[inline]
            fn pop(&self) -> Option<T> {
                let $queue = &self.0;
                $pop
            }

            $(#[inline] $method)*
        }
    };
}

rival! {
    SegQueue<T>,
    new: |_| SegQueue::new(),
    push: |queue, item| queue.push(item),
    pop: queue.pop(),
}

rival! {
    ConcurrentQueue<T>,
    new: |_| ConcurrentQueue::unbounded(),
    push: |queue, item| assert!(queue.push(item).is_ok()),
    pop: queue.pop().ok(),
}

// An asynchronous channel, whose `try_` methods are the only way to its queue.
type Rapidfire<T> = Rival<(rapidfire::Sender<T>, rapidfire::Receiver<T>)>;

rival! {
    (rapidfire::Sender<T>, rapidfire::Receiver<T>),
    new: |_| rapidfire::unbounded(),
    push: |ends, item| assert!(ends.0.try_send(item).is_ok()),
    pop: ends.1.try_recv().ok(),
}

rival! {
    UBQ<T>,
    new: |_| UBQ::new(),
    push: |queue, item| queue.push(item),
    pop: queue.pop(),

    fn push_batch(&self, items: impl ExactSizeIterator<Item = T>) {
        self.0.push_batch(items);
    }

    fn pop_batch(&self, out: &mut Vec<T>, max: usize) {
        out.extend(self.0.pop_batch(max));
    }
}

rival! {
    FAAAQueue<T>,
    new: |_| FAAAQueue::new(),
    push: |queue, item| queue.enqueue(item),
    pop: queue.dequeue(),
}

rival! {
    parking_lot::Mutex<VecDeque<T>>,
    new: |_| parking_lot::Mutex::default(),
    push: |queue, item| queue.lock().push_back(item),
    pop: queue.lock().pop_front(),

    fn push_batch(&self, items: impl ExactSizeIterator<Item = T>) {
        self.0.lock().extend(items);
    }

    fn pop_batch(&self, out: &mut Vec<T>, max: usize) {
        let mut items = self.0.lock();
        let count = max.min(items.len());
        out.extend(items.drain(..count));
    }
}

rival! {
    ArrayQueue<T>,
    new: |room| ArrayQueue::new(room),
    push: |queue, item| {
        let mut item = item;
        while let Err(refused) = queue.push(item) {
            item = refused;
            thread::yield_now();
        }
    },
    pop: queue.pop(),
}
