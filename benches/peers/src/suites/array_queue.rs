//! `hazq::ArrayQueue` beside the other bounded queues for many producers and consumers.

use std::hint::black_box;
use std::time::Instant;

use concurrent_queue::ConcurrentQueue;
use crossbeam_utils::CachePadded;
use peers::workloads::{Idle, Item, checksum, share};
use peers::{Suite, Table, nanos_per, race};

const HAZQ: &str = "hazq";
const CROSSBEAM: &str = "crossbeam";

/// Steps of arithmetic that take some tens of nanoseconds.
const WORK: u32 = 50;

trait Bounded<T>: Sync {
    fn new(capacity: usize) -> Self;
    fn push(&self, item: T) -> Result<(), T>;
    fn force_push(&self, item: T) -> Option<T>;
    fn pop(&self) -> Option<T>;
}

macro_rules! like_crossbeam {
    ($($queue:ty),*) => {$(
        impl<T: Send> Bounded<T> for $queue {
            fn new(capacity: usize) -> Self {
                Self::new(capacity)
            }

            #[inline]
            fn push(&self, item: T) -> Result<(), T> {
                self.push(item)
            }

            #[inline]
            fn force_push(&self, item: T) -> Option<T> {
                self.force_push(item)
            }

            #[inline]
            fn pop(&self) -> Option<T> {
                self.pop()
            }
        }
    )*};
}

like_crossbeam!(hazq::ArrayQueue<T>, crossbeam_queue::ArrayQueue<T>);

impl<T: Send> Bounded<T> for ConcurrentQueue<T> {
    fn new(capacity: usize) -> Self {
        Self::bounded(capacity)
    }

    #[inline]
    fn push(&self, item: T) -> Result<(), T> {
        self.push(item).map_err(|error| error.into_inner())
    }

    #[inline]
    fn force_push(&self, item: T) -> Option<T> {
        self.force_push(item).unwrap_or_else(|error| Some(error.0))
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        self.pop().ok()
    }
}

/// Adds a row in which `$measure` is called with each queue of `$item`.
macro_rules! row {
    ($table:expr, $name:expr, $measure:ident::<$item:ty>($($argument:expr),*)) => {
        row!($table, $name, $measure, $item, ($($argument),*), [
            HAZQ => hazq::ArrayQueue<$item>,
            CROSSBEAM => crossbeam_queue::ArrayQueue<$item>,
            "concurrent-queue" => ConcurrentQueue<$item>
        ])
    };
    ($table:expr, $name:expr, $measure:ident, $item:ty, $arguments:tt, [$($label:expr => $queue:ty),*]) => {
        $($table.cell(&$name, $label, move || $measure::<$item, $queue> $arguments);)*
    };
}

fn table(title: impl Into<String>) -> Table<'static> {
    Table::new(title, "ns per item").against(CROSSBEAM)
}

pub fn run(suite: &mut Suite) {
    // Several time slices each, or the result would be that of where the threads started.
    for (capacity, items) in [
        (1, 40_000),
        (16, 300_000),
        (1_024, 300_000),
        (50_000, 400_000),
    ] {
        let mut table = table(format!("Array queues of capacity {capacity}")).mean();
        if matches!(capacity, 16 | 1_024) {
            table = (table.publish(&[HAZQ, CROSSBEAM])).publish_rows(&[
                "1P1C, 8 B",
                "8P1C, 8 B",
                "geometric",
            ]);
            table = table
                .note("The rows are 1P1C, 4P4C and 8P1C, with items of 8, 64 and 1,024 bytes.");
        }
        let items = suite.scale(items);
        for (name, shape) in [("1P1C", (1, 1)), ("4P4C", (4, 4)), ("8P1C", (8, 1))] {
            let name = |bytes| format!("{name}, {bytes} B");
            row!(table, name(8), stream::<u64>(capacity, shape, items));
            row!(table, name(64), stream::<[u64; 8]>(capacity, shape, items));
            row!(
                table,
                name(1024),
                stream::<[u64; 128]>(capacity, shape, items / 2)
            );
        }
        suite.run(table);
    }

    let mut table = table("Array queues, other uses")
        .note("Items are `u64` unless stated, and the capacity is 1,024 unless stated.");
    let items = suite.scale(500_000);
    row!(table, "1 thread push+pop", in_turn::<u64>(1, items));
    row!(
        table,
        "1 thread push+pop, 1024 B",
        in_turn::<[u64; 128]>(1, items / 5)
    );
    row!(table, "2 threads push+pop", in_turn::<u64>(2, items));
    row!(
        table,
        "1P1C, slow producer",
        paced::<u64>([WORK, 0], items / 5)
    );
    row!(
        table,
        "1P1C, slow consumer",
        paced::<u64>([0, WORK], items / 5)
    );
    row!(table, "round trip", round_trip::<u64>(items / 20));
    row!(table, "force_push, 1 thread", overwrite::<u64>(0, items));
    row!(table, "force_push, 1P1C", overwrite::<u64>(1, items));
    row!(
        table,
        "make, use and drop, capacity 1",
        one_use::<u64>(items / 5)
    );
    suite.run(table);
}

/// A queue whose pages have all been touched.
fn warm<T: Item, Q: Bounded<T>>(capacity: usize) -> CachePadded<Q> {
    let queue = Q::new(capacity);
    for _ in 0..capacity {
        send(&queue, T::new(0));
        receive(&queue);
    }
    CachePadded::new(queue)
}

#[inline]
fn send<T>(queue: &impl Bounded<T>, mut item: T) {
    let mut misses = 0;
    while let Err(refused) = queue.push(item) {
        item = refused;
        Idle::SpinThenYield.wait(&mut misses);
    }
}

#[inline]
fn receive<T: Item>(queue: &impl Bounded<T>) -> u64 {
    let mut misses = 0;
    loop {
        match queue.pop() {
            Some(item) => return item.id(),
            None => Idle::SpinThenYield.wait(&mut misses),
        }
    }
}

/// Times `threads` threads, which between them must return the sum of the ids below `items`.
fn checked(threads: usize, items: usize, body: impl Fn(usize) -> u64 + Sync) -> f64 {
    let (elapsed, sums) = race(threads, body);
    checksum(sums.iter().sum(), items);
    nanos_per(elapsed, items)
}

fn stream<T: Item, Q: Bounded<T>>(capacity: usize, shape: (usize, usize), items: usize) -> f64 {
    let (queue, (producers, consumers)) = (&*warm::<T, Q>(capacity), shape);
    checked(producers + consumers, items, |index| {
        if index < consumers {
            return share(items, consumers, index).map(|_| receive(queue)).sum();
        }
        for id in share(items, producers, index - consumers) {
            send(queue, T::new(id as u64));
        }
        0
    })
}

/// A producer and a consumer, which do so many steps of other work for each item.
fn paced<T: Item, Q: Bounded<T>>(steps: [u32; 2], items: usize) -> f64 {
    let queue = &*warm::<T, Q>(1_024);
    checked(2, items, |index| {
        let mut state = 1_u64;
        let play = |id| {
            let step = |x: u64, _| (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            state = black_box((0..steps[index]).fold(state, step));
            if index == 1 {
                return receive(queue);
            }
            send(queue, T::new(id));
            0
        };
        (0..items as u64).map(play).sum()
    })
}

fn in_turn<T: Item, Q: Bounded<T>>(threads: usize, items: usize) -> f64 {
    let queue = &*warm::<T, Q>(1_024);
    checked(threads, items, |index| {
        let pass = |id| {
            send(queue, T::new(id as u64));
            receive(queue)
        };
        share(items, threads, index).map(pass).sum()
    })
}

fn round_trip<T: Item, Q: Bounded<T>>(items: usize) -> f64 {
    let (there, back) = (&*warm::<T, Q>(1_024), &*warm::<T, Q>(1_024));
    checked(2, items, |index| {
        let play = |id| {
            if index == 0 {
                send(there, T::new(id));
                return receive(back);
            }
            send(back, T::new(receive(there)));
            0
        };
        (0..items as u64).map(play).sum()
    })
}

/// One producer that never waits, and no consumer or one.
fn overwrite<T: Item, Q: Bounded<T>>(consumers: usize, items: usize) -> f64 {
    let (queue, last) = (&*warm::<T, Q>(1_024), items as u64 - 1);
    checked(1 + consumers, items, |index| {
        let mut sum = 0;
        if index == 0 {
            let displaced = (0..=last).filter_map(|id| queue.force_push(T::new(id)));
            sum = displaced.map(Item::id).sum();
        }
        let mut is_receiving = index == consumers;
        while is_receiving {
            let id = receive(queue);
            sum += id;
            is_receiving = id != last;
        }
        sum
    })
}

fn one_use<T: Item, Q: Bounded<T>>(queues: usize) -> f64 {
    let start = Instant::now();
    for id in 0..queues as u64 {
        let queue = Q::new(black_box(1));
        send(black_box(&queue), T::new(id));
        assert_eq!(receive(&queue), id);
    }
    nanos_per(start.elapsed(), queues)
}
