//! What the soak's threads share, what each does in its short life, and the books.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use hazq::channel::{self, Receiver, Sender};
use hazq::hazard::{Atomic, Domain};
use hazq::timer::{ScheduleError, Scheduler};
use hazq::{Consumer, Producer, Queue};

use common::{Drops, Token};

/// Its producer's number and its own, boxed so that a sanitizer sees it lost or doubled.
type Item = Box<(u64, u64)>;

// Relaxed throughout, so that the books order nothing that the structures should.
static JOBS_RUN: AtomicU64 = AtomicU64::new(0);
static JOBS_EARLY: AtomicU64 = AtomicU64::new(0);

pub struct World {
    queue: Queue<Item>,
    preallocated: Queue<Item>,
    /// Threads clone these, or use them as they are, and then each is often its end's only handle.
    ends: Mutex<(Producer<Item>, Consumer<Item>)>,
    sender: Sender<Item>,
    receiver: Receiver<Item>,
    /// Counts the updates.
    cell: Atomic<(u64, Token)>,
    scheduler: Scheduler,
    drops: Drops,
    threads: AtomicU64,
    items: AtomicU64,
    /// The sum of the fingerprints of the items put in, less those taken out.
    imbalance: AtomicU64,
    updates: AtomicU64,
    values: AtomicU64,
    jobs_due: AtomicU64,
}

impl World {
    pub fn new() -> Self {
        let ((sender, receiver), drops) = (channel::bounded(4), Drops::default());
        let scheduler = Scheduler::builder().workers(2).capacity(1000);
        Self {
            queue: Queue::new(),
            preallocated: Queue::with_capacity(64),
            ends: Mutex::new(Queue::new().split()),
            sender,
            receiver,
            cell: Atomic::new((0, drops.token())),
            scheduler: scheduler.build().unwrap(),
            drops,
            threads: AtomicU64::new(0),
            items: AtomicU64::new(0),
            imbalance: AtomicU64::new(0),
            updates: AtomicU64::new(0),
            values: AtomicU64::new(0),
            jobs_due: AtomicU64::new(0),
        }
    }

    /// One thread's life.
    pub fn live(&self) {
        let mut life = Life::new(self);
        for _ in 0..1 << fastrand::u32(..7) {
            let count = 1 << fastrand::u32(..8);
            match fastrand::u8(..8) {
                0 => life.use_queue(Route::Queue, &self.queue, count * 2),
                1 => life.use_batches(count * 8),
                2 => life.use_channel(count),
                3 => self.use_cell(count),
                4 => life.use_queue(Route::Preallocated, &self.preallocated, count),
                5 => life.use_ends(&mut self.ends.lock().unwrap(), count),
                6 => {
                    let mut clones = self.ends.lock().unwrap().clone();
                    life.use_ends(&mut clones, count * 2);
                }
                _ => (0..count / 4).for_each(|_| self.use_scheduler()),
            }
        }
    }

    /// Checks the books while no thread is at work. Returns the threads, items and jobs so far.
    pub fn settle(&self) -> [u64; 3] {
        assert!(self.queue.is_empty() && self.receiver.is_empty());
        assert!(self.preallocated.is_empty() && self.ends.lock().unwrap().1.is_empty());
        assert_eq!(self.imbalance.load(Relaxed), 0, "items were mixed up");
        assert_eq!(self.cell.load().0, self.updates.load(Relaxed));
        Domain::global().reclaim();
        assert_eq!(self.drops.count() as u64, self.values.load(Relaxed));
        // A lost job leaves this to the watchdog.
        let due = self.jobs_due.load(Relaxed);
        while JOBS_RUN.load(Relaxed) < due || self.scheduler.stats().pending > 0 {
            thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(JOBS_RUN.load(Relaxed), due);
        assert_eq!(JOBS_EARLY.load(Relaxed), 0);
        [self.threads.load(Relaxed), self.items.load(Relaxed), due]
    }

    fn use_cell(&self, count: usize) {
        let held = self.cell.load();
        let first = held.0;
        for _ in 0..count {
            let replaced = self.cell.update(|(updates, _)| {
                self.values.fetch_add(1, Relaxed);
                (updates + 1, self.drops.token())
            });
            assert!(replaced.0 >= first);
        }
        assert_eq!(held.0, first, "a guarded value changed");
        self.updates.fetch_add(count as u64, Relaxed);
    }

    fn use_scheduler(&self) {
        let delay = || Duration::from_micros(fastrand::u64(..2000));
        let deadline = Instant::now() + delay();
        let job = move || {
            JOBS_EARLY.fetch_add(u64::from(Instant::now() < deadline), Relaxed);
            JOBS_RUN.fetch_add(1, Relaxed);
        };
        let timer = match self.scheduler.schedule_at(deadline, job) {
            Err(ScheduleError::Full(_)) => return,
            accepted => accepted.unwrap(),
        };
        if fastrand::bool() {
            timer.reschedule(deadline + delay());
        }
        let cancelled = fastrand::bool() && timer.cancel();
        self.jobs_due.fetch_add(u64::from(!cancelled), Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Route {
    Queue,
    Preallocated,
    Ends,
    Channel,
}

/// A thread takes only as many items as it has put in, so it must never find none.
struct Life<'a> {
    world: &'a World,
    number: u64,
    made: u64,
    imbalance: u64,
    /// The last item seen from each producer.
    latest: HashMap<(Route, u64), u64>,
}

impl<'a> Life<'a> {
    fn new(world: &'a World) -> Self {
        Self {
            world,
            number: world.threads.fetch_add(1, Relaxed),
            made: 0,
            imbalance: 0,
            latest: HashMap::new(),
        }
    }

    fn use_queue(&mut self, route: Route, queue: &Queue<Item>, count: usize) {
        (0..count).for_each(|_| queue.push(self.make()));
        (0..count).for_each(|_| self.take(route, *queue.pop().unwrap()));
    }

    fn use_ends(
        &mut self,
        (producer, consumer): &mut (Producer<Item>, Consumer<Item>),
        count: usize,
    ) {
        (0..count).for_each(|_| producer.push(self.make()));
        (0..count).for_each(|_| self.take(Route::Ends, *consumer.pop().unwrap()));
    }

    fn use_batches(&mut self, count: usize) {
        let (queue, mut items) = (&self.world.queue, Vec::new());
        queue.push_batch((0..count).map(|_| self.make()));
        assert_eq!(queue.pop_batch(&mut items, count), count);
        for item in items {
            self.take(Route::Queue, *item);
        }
    }

    /// Senders block, as there are more threads than the channel has room for.
    fn use_channel(&mut self, count: usize) {
        let (sender, receiver) = (self.world.sender.clone(), self.world.receiver.clone());
        for _ in 0..count {
            sender.send(self.make()).unwrap();
            if fastrand::u8(..16) == 0 {
                thread::yield_now();
            }
            self.take(Route::Channel, *receiver.try_recv().unwrap());
        }
    }

    fn make(&mut self) -> Item {
        self.made += 1;
        let item = (self.number, self.made);
        self.imbalance = self.imbalance.wrapping_add(fingerprint(item));
        Box::new(item)
    }

    fn take(&mut self, route: Route, item @ (producer, number): (u64, u64)) {
        self.imbalance = self.imbalance.wrapping_sub(fingerprint(item));
        let before = self.latest.insert((route, producer), number);
        assert!(before < Some(number), "{item:?} came after {before:?}");
    }
}

impl Drop for Life<'_> {
    fn drop(&mut self) {
        self.world.items.fetch_add(self.made, Relaxed);
        self.world.imbalance.fetch_add(self.imbalance, Relaxed);
    }
}

fn fingerprint((producer, number): (u64, u64)) -> u64 {
    fastrand::Rng::with_seed(producer << 32 | number).u64(..)
}
