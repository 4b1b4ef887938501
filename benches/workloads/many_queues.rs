//! Threads that divide their calls among many queues.

use std::time::Duration;

use super::worker::used_queues;
use super::{Fifo, Load, Worker, Workload, share};

/// A way to use so many queues. `Pattern::InTurn` is one more.
#[derive(Clone, Copy, Debug)]
pub enum ManyQueues {
    /// Each thread picks a queue at random, pushes and pops `burst` times there, and picks again.
    Visits {
        /// How many there are to pick from.
        queues: usize,
        /// How many threads pick.
        threads: usize,
        /// The items of one visit.
        burst: usize,
    },
    /// A producer deals items out to so many queues in turn, and a consumer follows it.
    Dealt(usize),
}

impl Workload for ManyQueues {
    type Outcome = Duration;

    fn run<Q: Fifo>(self, load: Load) -> Duration {
        match self {
            Self::Visits {
                queues,
                threads,
                burst,
            } => visits::<Q>(queues, threads, burst, load),
            Self::Dealt(queues) => dealt::<Q>(queues, load),
        }
    }
}

fn visits<Q: Fifo>(count: usize, threads: usize, burst: usize, load: Load) -> Duration {
    let queues = used_queues::<Q>(count, threads);
    let body = |worker: &mut Worker, index: usize| {
        let mut random = fastrand::Rng::with_seed(index as u64);
        let mut ids = share(load.items, threads, index);
        while !ids.is_empty() {
            let queue = &*queues[random.usize(..count)];
            for id in ids.by_ref().take(burst) {
                worker.send(queue, id);
                worker.receive(queue);
            }
        }
    };
    Worker::race(threads, load, &queues, body).0
}

fn dealt<Q: Fifo>(count: usize, load: Load) -> Duration {
    const ROOM_EACH: usize = 16;
    let queues = used_queues::<Q>(count, ROOM_EACH);
    let body = |worker: &mut Worker, index: usize| {
        let turns = (0..load.items).zip(queues.iter().cycle());
        if index == 0 {
            turns.for_each(|(id, queue)| worker.send(&**queue, id));
        } else {
            turns.for_each(|(_, queue)| worker.receive(&**queue));
        }
    };
    Worker::race(2, load, &queues, body).0
}
