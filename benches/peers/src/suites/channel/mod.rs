//! `hazq::channel` beside other channels.

mod batches;
mod blocking;
#[cfg(target_os = "linux")]
mod delivery;
mod replies;
mod select;
mod tasks;

use std::ops::Range;
use std::sync::Mutex;

use peers::workloads::{checksum, share};
use peers::{Suite, nanos_per, race};

const CROSSBEAM: &str = "crossbeam-channel";

/// Names, with the numbers of producers and consumers.
const SHAPES: [(&str, (usize, usize)); 3] = [("1P1C", (1, 1)), ("4P4C", (4, 4)), ("8P1C", (8, 1))];

pub fn run(suite: &mut Suite) {
    blocking::run(suite);
    tasks::run(suite);
    select::run(suite);
    batches::run(suite);
    replies::run(suite);
    #[cfg(target_os = "linux")]
    delivery::run(suite);
}

#[derive(Clone, Copy)]
struct Load {
    capacity: Option<usize>,
    producers: usize,
    consumers: usize,
    items: usize,
}

impl Load {
    fn new((producers, consumers): (usize, usize), capacity: Option<usize>, items: usize) -> Self {
        Self {
            capacity,
            producers,
            consumers,
            items,
        }
    }
}

/// Gives each end a thread, and returns the nanoseconds per item. A producer sends the ids that it
/// is given, and a consumer returns the sum of those that it has received.
fn time_threads<S: Send, R: Send>(
    items: usize,
    (senders, produce): (Vec<S>, impl Fn(S, Range<usize>) + Sync),
    (receivers, consume): (Vec<R>, impl Fn(R) -> u64 + Sync),
) -> f64 {
    let (producers, consumers) = (senders.len(), receivers.len());
    let (senders, receivers) = (Mutex::new(senders), Mutex::new(receivers));
    let (elapsed, sums) = race(producers + consumers, |index| {
        if index < producers {
            produce(take(&senders), share(items, producers, index));
            0
        } else {
            consume(take(&receivers))
        }
    });
    checksum(sums.iter().sum(), items);
    nanos_per(elapsed, items)
}

fn take<End>(ends: &Mutex<Vec<End>>) -> End {
    let end = ends.lock().unwrap().pop();
    end.expect("there is an end for each thread")
}
