//! Other ways in which programs use queues.

use std::hint::black_box;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::worker::{ROOM, queues, used_queues};
use super::{Fifo, Item, Load, Worker, Workload, share};

const BATCH: usize = 64;

/// A workload beyond the seven.
#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// One thread polls a queue that has been in use and is now empty.
    EmptyPop,
    /// One thread pushes so many items and then pops them, again and again.
    FillAndDrain(usize),
    /// Items pass through so many queues, with a thread between each and the next.
    Pipeline(usize),
    /// One thread pushes an item to each of so many queues, then pops one from each, and so on.
    InTurn(usize),
    /// One thread pushes a batch and pops it, in turn.
    BatchPushPop,
    /// So many producers of batches, and as many consumers.
    BatchStream(usize),
}

/// The patterns that are measured, by name.
pub const PATTERNS: [(&str, Pattern); 9] = [
    ("empty pop", Pattern::EmptyPop),
    ("fill and drain 1k", Pattern::FillAndDrain(1_000)),
    ("fill and drain 1M", Pattern::FillAndDrain(1_000_000)),
    ("pipeline of 4 queues", Pattern::Pipeline(4)),
    ("8 queues in turn", Pattern::InTurn(8)),
    ("10k queues in turn", Pattern::InTurn(10_000)),
    ("batches of 64, 1 thread", Pattern::BatchPushPop),
    ("batches of 64, 1P1C", Pattern::BatchStream(1)),
    ("batches of 64, 4P4C", Pattern::BatchStream(4)),
];

impl Workload for Pattern {
    type Outcome = Duration;

    fn run<Q: Fifo>(self, load: Load) -> Duration {
        match self {
            Self::EmptyPop => empty_pop::<Q>(load),
            Self::FillAndDrain(backlog) => fill_and_drain::<Q>(backlog, load),
            Self::Pipeline(length) => pipeline::<Q>(length, load),
            Self::InTurn(count) => in_turn::<Q>(count, load),
            Self::BatchPushPop => batch_push_pop::<Q>(load),
            Self::BatchStream(pairs) => batch_stream::<Q>(pairs, load),
        }
    }
}

fn empty_pop<Q: Fifo>(load: Load) -> Duration {
    let queue = used_queues::<Q>(1, 1).remove(0);
    let start = Instant::now();
    for _ in 0..load.items {
        assert!(black_box(&*queue).pop().is_none(), "an item was doubled");
    }
    start.elapsed()
}

fn fill_and_drain<Q: Fifo>(backlog: usize, load: Load) -> Duration {
    let queues = queues::<Q>(1, backlog);
    let queue = &*queues[0];
    let body = |worker: &mut Worker, _| {
        for ids in chunks(0..load.items, backlog) {
            ids.clone().for_each(|id| worker.send(queue, id));
            ids.for_each(|_| worker.receive(queue));
        }
    };
    Worker::race(1, load, &queues, body).0
}

fn pipeline<Q: Fifo>(length: usize, load: Load) -> Duration {
    let queues = queues::<Q>(length, ROOM);
    let body = |worker: &mut Worker, stage: usize| {
        let ids = 0..load.items;
        let input = stage.checked_sub(1).map(|previous| &*queues[previous]);
        match (input, queues.get(stage).map(|queue| &**queue)) {
            (Some(input), Some(output)) => ids.for_each(|_| worker.forward(input, output)),
            (None, Some(output)) => ids.for_each(|id| worker.send(output, id)),
            (Some(input), None) => ids.for_each(|_| worker.receive(input)),
            (None, None) => panic!("a pipeline needs a queue"),
        }
    };
    Worker::race(length + 1, load, &queues, body).0
}

fn in_turn<Q: Fifo>(count: usize, load: Load) -> Duration {
    let queues = used_queues::<Q>(count, 1);
    let body = |worker: &mut Worker, _| {
        for ids in chunks(0..load.items, count) {
            ids.clone()
                .zip(&queues)
                .for_each(|(id, queue)| worker.send(&**queue, id));
            ids.zip(&queues)
                .for_each(|(_, queue)| worker.receive(&**queue));
        }
    };
    Worker::race(1, load, &queues, body).0
}

fn batch_push_pop<Q: Fifo>(load: Load) -> Duration {
    let queues = queues::<Q>(1, ROOM);
    let queue = &*queues[0];
    let body = |worker: &mut Worker, _| {
        let mut buffer = Vec::with_capacity(BATCH);
        for ids in chunks(0..load.items, BATCH) {
            send_batch(queue, ids.clone());
            worker.receive_batches(queue, &mut buffer, ids.len(), BATCH);
        }
    };
    Worker::race(1, load, &queues, body).0
}

fn batch_stream<Q: Fifo>(pairs: usize, load: Load) -> Duration {
    let queues = queues::<Q>(1, ROOM);
    let queue = &*queues[0];
    let body = |worker: &mut Worker, index: usize| {
        let ids = share(load.items, pairs, index % pairs);
        if index < pairs {
            chunks(ids, BATCH).for_each(|ids| send_batch(queue, ids));
        } else {
            worker.receive_batches(queue, &mut Vec::with_capacity(BATCH), ids.len(), BATCH);
        }
    };
    Worker::race(2 * pairs, load, &queues, body).0
}

fn send_batch<Q: Fifo>(queue: &Q, ids: Range<usize>) {
    queue.push_batch(ids.map(|id| Q::Item::new(id as u64)));
}

fn chunks(ids: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = ids.end;
    ids.step_by(size)
        .map(move |start| start..end.min(start + size))
}
