//! Queues that thousands of threads have used.

use std::sync::{RwLock, mpsc};
use std::time::{Duration, Instant};
use std::{iter, thread};

use super::worker::{ROOM, queues};
use super::{Fifo, Item, Load, Traffic, Workload, checksum, share};

/// Runs `visit(index)` on each of `threads` new threads, one after another, and then `body` while
/// they all sleep. `body` is given the time that the visits took.
pub fn beside_idle_threads<R>(
    threads: usize,
    visit: &(dyn Fn(usize) + Sync),
    body: impl FnOnce(Duration) -> R,
) -> R {
    let gate = &RwLock::new(());
    thread::scope(|scope| {
        let _closed = gate.write();
        let visits = (0..threads).map(|index| {
            let (report, reported) = mpsc::sync_channel(1);
            let visit_and_sleep = move || {
                let start = Instant::now();
                visit(index);
                report.send(start.elapsed()).expect("the caller waits");
                drop(gate.read());
            };
            thread::Builder::new()
                .stack_size(128 << 10)
                .spawn_scoped(scope, visit_and_sleep)
                .expect("the system allows no more threads");
            reported.recv().expect("a visit failed")
        });
        body(visits.sum())
    })
}

/// [`TRAFFIC`](Self::TRAFFIC) on a queue that many other threads have used first.
#[derive(Clone, Copy, Debug)]
pub struct Bystanders {
    /// How many have used it. They were all alive at once.
    pub threads: usize,
    /// The items that each pushed and popped.
    pub items_each: usize,
    /// Whether they have exited. If not, they sleep.
    pub gone: bool,
}

impl Bystanders {
    /// What is timed, by name. Starting the threads takes too long to do it for each.
    pub const TRAFFIC: [(&str, Traffic); 4] = [
        ("1 thread", Traffic::PushPop(1)),
        ("2 threads", Traffic::PushPop(2)),
        ("1P1C", Traffic::Stream(1, 1)),
        ("8P8C", Traffic::Stream(8, 8)),
    ];
}

impl Workload for Bystanders {
    type Outcome = [Duration; 4];

    fn run<Q: Fifo>(self, load: Load) -> [Duration; 4] {
        let queues = queues::<Q>(2, ROOM);
        let visit = |_| {
            for id in 0..self.items_each as u64 {
                queues[0].push(Q::Item::new(id));
                assert_eq!(queues[0].pop().map(Item::id), Some(id));
            }
        };
        let time =
            || Self::TRAFFIC.map(|(_, traffic)| traffic.observe_on::<Q, ()>(&queues, load).0);
        beside_idle_threads(self.threads, &visit, |_| (!self.gone).then(time)).unwrap_or_else(time)
    }
}

/// So many threads each push their share of the items and then sleep, and one thread pops them all.
/// Only the pushes and pops are timed.
#[derive(Clone, Copy, Debug)]
pub struct IdleSenders(pub usize);

impl Workload for IdleSenders {
    type Outcome = Duration;

    fn run<Q: Fifo>(self, load: Load) -> Duration {
        let queue = Q::new(load.items);
        let send = |index| {
            for id in share(load.items, self.0, index) {
                queue.push(Q::Item::new(id as u64));
            }
        };
        beside_idle_threads(self.0, &send, |sending| {
            let start = Instant::now();
            let sum = iter::from_fn(|| queue.pop()).map(Item::id).sum();
            let receiving = start.elapsed();
            checksum(sum, load.items);
            sending + receiving
        })
    }
}
