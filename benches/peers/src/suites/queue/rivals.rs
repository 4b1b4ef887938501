//! The queues that are compared, each through its interface for many producers and consumers.

use std::collections::VecDeque;
use std::thread;

use concurrent_queue::ConcurrentQueue;
use crossbeam_queue::{ArrayQueue, SegQueue};
use faaa_queue::FAAAQueue;
use peers::workloads::{Contender, Fifo, Item, Workload};
use ubq::UBQ;

pub const HAZQ: &str = "hazq";
pub const RAPIDFIRE: &str = "rapidfire";
pub const SEG_QUEUE: &str = "SegQueue";
pub const STD_MUTEX: &str = "std mutex";
pub const ARRAY_QUEUE: &str = "ArrayQueue";

/// `W`, compiled for hazq's queue of `T` and for the two rivals that are most often the fastest.
pub fn main_contenders<T: Item, W: Workload>() -> Vec<Contender<W>> {
    vec![
        (HAZQ, W::run::<hazq::Queue<T>>),
        (SEG_QUEUE, W::run::<Rival<SegQueue<T>>>),
        (RAPIDFIRE, W::run::<Rapidfire<T>>),
    ]
}

/// Those, and a mutex, which often wins when items are large or queues are many.
pub fn usual_contenders<T: Item, W: Workload>() -> Vec<Contender<W>> {
    let more: &[Contender<W>] = &[
        #[cfg(feature = "queue")]
        (
            "parking_lot",
            W::run::<Rival<parking_lot::Mutex<VecDeque<T>>>>,
        ),
    ];
    [&main_contenders::<T, W>(), more].concat()
}

/// Those, and all the other queues.
pub fn contenders<T: Item, W: Workload>() -> Vec<Contender<W>> {
    let more: &[Contender<W>] = &[
        #[cfg(feature = "queue")]
        (STD_MUTEX, W::run::<std::sync::Mutex<VecDeque<T>>>),
        #[cfg(feature = "queue")]
        ("concurrent-queue", W::run::<Rival<ConcurrentQueue<T>>>),
        #[cfg(feature = "queue")]
        ("ubq", W::run::<Rival<UBQ<T>>>),
        #[cfg(feature = "queue")]
        ("faaa_queue", W::run::<Rival<FAAAQueue<T>>>),
        #[cfg(feature = "queue")]
        (ARRAY_QUEUE, W::run::<Rival<ArrayQueue<T>>>),
    ];
    [&usual_contenders::<T, W>(), more].concat()
}

/// `W`, compiled for queues from `with_capacity` and for crossbeam's two.
pub fn preallocated_contenders<W: Workload>() -> Vec<Contender<W>> {
    vec![
        (HAZQ, W::run::<Preallocated>),
        (SEG_QUEUE, W::run::<Rival<SegQueue<u64>>>),
        (ARRAY_QUEUE, W::run::<Rival<ArrayQueue<u64>>>),
    ]
}

/// A queue from `with_capacity`, used so that it never allocates.
struct Preallocated(hazq::Queue<u64>);

impl Fifo for Preallocated {
    type Item = u64;

    fn new(room: usize) -> Self {
        Self(hazq::Queue::with_capacity(room))
    }

    #[inline]
    fn push(&self, item: u64) {
        push_when_there_is_room(item, |item| self.0.try_push(item));
    }

    #[inline]
    fn pop(&self) -> Option<u64> {
        self.0.pop()
    }
}

#[inline]
pub fn push_when_there_is_room<T>(mut item: T, mut try_push: impl FnMut(T) -> Result<(), T>) {
    while let Err(refused) = try_push(item) {
        item = refused;
        thread::yield_now();
    }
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
    push: |queue, item| push_when_there_is_room(item, |item| queue.push(item)),
    pop: queue.pop(),
}
