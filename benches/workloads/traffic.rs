//! The headline workloads.

use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::worker::queues;
use super::{Fifo, Load, Observer, Worker, Workload, share};

/// Threads that move items one at a time.
#[derive(Clone, Copy, Debug)]
pub enum Traffic {
    /// Each of so many threads pushes an item and pops one, in turn.
    PushPop(usize),
    /// So many producers and so many consumers, each with an equal share of the items.
    Stream(usize, usize),
    /// One item at a time goes to another thread through one queue and returns through a second.
    RoundTrip,
}

/// The seven workloads that the headline figures cover.
pub const SEVEN: [(&str, Traffic); 7] = [
    ("1 thread push+pop", Traffic::PushPop(1)),
    ("2 threads push+pop", Traffic::PushPop(2)),
    ("1P1C", Traffic::Stream(1, 1)),
    ("2P2C", Traffic::Stream(2, 2)),
    ("8P8C", Traffic::Stream(8, 8)),
    ("8P1C", Traffic::Stream(8, 1)),
    ("round trip", Traffic::RoundTrip),
];

impl Traffic {
    /// Runs the workload with an observer in each thread, and returns those too.
    pub fn observe<Q: Fifo, O: Observer>(self, load: Load) -> (Duration, Vec<O>) {
        self.observe_on(&queues::<Q>(2, load.room), load)
    }

    /// Like `observe`, on two empty queues that may have a past.
    pub(super) fn observe_on<Q: Fifo, O: Observer>(
        self,
        queues: &[CachePadded<Q>],
        load: Load,
    ) -> (Duration, Vec<O>) {
        let (queue, replies) = (&*queues[0], &*queues[1]);
        match self {
            Self::PushPop(threads) => Worker::race(threads, load, queues, |worker, index| {
                for id in share(load.items, threads, index) {
                    worker.send(queue, id);
                    worker.receive(queue);
                }
            }),
            Self::Stream(producers, consumers) => {
                Worker::race(producers + consumers, load, queues, |worker, index| {
                    if index < producers {
                        for id in share(load.items, producers, index) {
                            worker.send(queue, id);
                        }
                    } else {
                        for _ in share(load.items, consumers, index - producers) {
                            worker.receive(queue);
                        }
                    }
                })
            }
            Self::RoundTrip => Worker::race(2, load, queues, |worker, index| {
                for id in 0..load.items {
                    if index == 0 {
                        worker.send(queue, id);
                        worker.receive(replies);
                    } else {
                        worker.forward(queue, replies);
                    }
                }
            }),
        }
    }
}

impl Workload for Traffic {
    type Outcome = Duration;

    fn run<Q: Fifo>(self, load: Load) -> Duration {
        self.observe::<Q, ()>(load).0
    }
}
