//! One thread's part in a workload.

use std::hint::{black_box, spin_loop};
use std::ops::Range;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::{Fifo, Item, race};

/// The capacity of a bounded queue whose consumers run beside its producers.
pub const ROOM: usize = 1024;

/// What a consumer does when it finds the queue empty.
#[derive(Clone, Copy, Debug)]
pub enum Idle {
    /// Tries again after one spin hint.
    Spin,
    /// Gives up its core.
    Yield,
    /// Spins for the first 100 tries, and yields after each later one.
    SpinThenYield,
}

impl Idle {
    /// Waits after a try that found nothing, and counts it in `misses`.
    #[inline]
    pub fn wait(self, misses: &mut u64) {
        *misses += 1;
        match self {
            Self::Spin => spin_loop(),
            Self::SpinThenYield if *misses <= 100 => spin_loop(),
            Self::Yield | Self::SpinThenYield => thread::yield_now(),
        }
    }
}

/// How much a workload does, and how its threads behave between operations.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// The number of items, over all threads.
    pub items: usize,
    /// What consumers do at an empty queue.
    pub idle: Idle,
    /// The capacity of a bounded queue under [`Traffic`](super::Traffic).
    pub room: usize,
    work_steps: u32,
}

impl Load {
    /// That many items, with nothing to do between operations.
    pub fn new(items: usize) -> Self {
        Self {
            items,
            idle: Idle::SpinThenYield,
            room: ROOM,
            work_steps: 0,
        }
    }

    /// Has each thread compute for about `work` before each push and after each pop.
    pub fn with_work(self, work: Duration) -> Self {
        const STEPS: u32 = 100_000;
        static CALIBRATION: LazyLock<Duration> = LazyLock::new(|| {
            let time = |seed| {
                let start = Instant::now();
                compute(black_box(seed), STEPS);
                start.elapsed()
            };
            (0..20).map(time).fold(Duration::MAX, Duration::min)
        });
        let work_steps = (work * STEPS).div_duration_f64(*CALIBRATION) as u32;
        Self { work_steps, ..self }
    }
}

/// Arithmetic that touches no memory, in a chain that neither compiler nor processor can shorten.
#[inline(never)]
fn compute(seed: u64, steps: u32) -> u64 {
    let step = |x: u64, _| (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..steps).fold(seed, step))
}

/// Wraps each of a thread's operations, for instance to time it. `()` does nothing.
pub trait Observer: Default + Send {
    /// Calls `push`.
    #[inline]
    fn push(&mut self, push: impl FnOnce()) {
        push();
    }

    /// Calls `pop`.
    #[inline]
    fn pop<T>(&mut self, pop: impl FnOnce() -> Option<T>) -> Option<T> {
        pop()
    }
}

impl Observer for () {}

/// Pushes and pops for one thread, and adds up what it pops.
#[derive(Debug)]
pub(super) struct Worker<O = ()> {
    load: Load,
    work_state: u64,
    sum: u64,
    observer: O,
}

impl<O: Observer> Worker<O> {
    /// Runs `body(worker, index)` on each of `threads` threads, which between them must `receive`
    /// every id below `load.items`, and leave `queues` empty.
    pub(super) fn race<Q: Fifo>(
        threads: usize,
        load: Load,
        queues: &[CachePadded<Q>],
        body: impl Fn(&mut Self, usize) + Sync,
    ) -> (Duration, Vec<O>) {
        let (elapsed, workers) = race(threads, |index| {
            let mut worker = Self {
                load,
                work_state: 1,
                sum: 0,
                observer: O::default(),
            };
            body(&mut worker, index);
            (worker.sum, worker.observer)
        });
        let (sums, observers): (Vec<u64>, _) = workers.into_iter().unzip();
        checksum(sums.iter().sum(), load.items);
        assert!(
            queues.iter().all(|queue| queue.pop().is_none()),
            "an item was doubled"
        );
        (elapsed, observers)
    }

    #[inline(always)]
    pub(super) fn send<Q: Fifo>(&mut self, queue: &Q, id: usize) {
        self.work();
        let item = Q::Item::new(id as u64);
        self.observer.push(|| queue.push(item));
    }

    /// Waits for an item whose journey ends here.
    #[inline(always)]
    pub(super) fn receive(&mut self, queue: &impl Fifo) {
        self.sum += self.wait_for(queue).id();
        self.work();
    }

    /// Waits for an item, and passes it on.
    #[inline(always)]
    pub(super) fn forward<Q: Fifo>(&mut self, from: &Q, to: &Q) {
        let item = self.wait_for(from);
        self.work();
        self.observer.push(|| to.push(item));
    }

    /// Like `receive` for `count` items, which it takes up to `batch` at a time through `buffer`.
    #[inline(always)]
    pub(super) fn receive_batches<Q: Fifo>(
        &mut self,
        queue: &Q,
        buffer: &mut Vec<Q::Item>,
        mut count: usize,
        batch: usize,
    ) {
        while count > 0 {
            let mut misses = 0;
            loop {
                queue.pop_batch(buffer, batch.min(count));
                if !buffer.is_empty() {
                    break;
                }
                self.load.idle.wait(&mut misses);
            }
            count -= buffer.len();
            self.sum += buffer.drain(..).map(Item::id).sum::<u64>();
        }
    }

    #[inline(always)]
    fn wait_for<Q: Fifo>(&mut self, queue: &Q) -> Q::Item {
        let mut misses = 0;
        loop {
            match self.observer.pop(|| queue.pop_or_sleep()) {
                Some(item) => return item,
                None => self.load.idle.wait(&mut misses),
            }
        }
    }

    #[inline(always)]
    fn work(&mut self) {
        if self.load.work_steps > 0 {
            self.work_state = compute(self.work_state, self.load.work_steps);
        }
    }
}

/// New queues that share no cache line.
pub(super) fn queues<Q: Fifo>(count: usize, room: usize) -> Vec<CachePadded<Q>> {
    (0..count).map(|_| CachePadded::new(Q::new(room))).collect()
}

/// Queues that have each held one item, since some allocate in `new` and some at the first push.
pub(super) fn used_queues<Q: Fifo>(count: usize, room: usize) -> Vec<CachePadded<Q>> {
    let queues = queues::<Q>(count, room);
    for queue in &queues {
        queue.push(Q::Item::new(0));
        queue.pop().expect("an item was lost");
    }
    queues
}

/// The ids that fall to thread `index` of `threads`.
pub fn share(items: usize, threads: usize, index: usize) -> Range<usize> {
    items * index / threads..items * (index + 1) / threads
}

/// Panics unless `sum` is that of the ids below `items`.
pub fn checksum(sum: u64, items: usize) {
    let expected = items as u64 * items.saturating_sub(1) as u64 / 2;
    assert_eq!(
        sum, expected,
        "the items that came out are not those that went in"
    );
}
