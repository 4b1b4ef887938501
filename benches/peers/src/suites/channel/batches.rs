//! `send_batch` and `recv_batch`, beside single messages on crossbeam-channel, which has no batches.

use std::ops::Range;

use peers::{Suite, Table};

use super::{CROSSBEAM, Load, SHAPES, blocking, time_threads};

const BATCH: usize = 64;

pub fn run(suite: &mut Suite) {
    let mut table = Table::new("Batches of 64", "ns per item")
        .note("crossbeam-channel has no batches, and passes single messages.")
        .against(CROSSBEAM);
    for (kind, capacity) in [("unbounded", None), ("capacity 1024", Some(1024))] {
        for (name, shape) in SHAPES {
            let (row, load) = (
                format!("{kind}, {name}"),
                Load::new(shape, capacity, suite.scale(1_000_000)),
            );
            table.cell(&row, "hazq", move || hazq(load));
            table.cell(&row, CROSSBEAM, move || blocking::crossbeam::<u64>(load));
        }
    }
    suite.run(table);
}

fn hazq(load: Load) -> f64 {
    use hazq::channel::{Receiver, Sender, bounded, unbounded};
    let (sender, receiver) = load.capacity.map_or_else(unbounded, bounded);
    let produce = |sender: Sender<u64>, ids: Range<usize>| {
        for first in ids.clone().step_by(BATCH) {
            let batch = first as u64..ids.end.min(first + BATCH) as u64;
            sender.send_batch(batch).unwrap();
        }
    };
    let consume = |receiver: Receiver<u64>| {
        let (mut batch, mut sum) = (Vec::with_capacity(BATCH), 0);
        while receiver.recv_batch(&mut batch, BATCH).is_ok() {
            sum += batch.drain(..).sum::<u64>();
        }
        sum
    };
    let (senders, receivers) = (vec![sender; load.producers], vec![receiver; load.consumers]);
    time_threads(load.items, (senders, produce), (receivers, consume))
}
