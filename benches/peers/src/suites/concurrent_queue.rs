//! `hazq::concurrent_queue` beside the crate that it replaces.

use std::thread;

use peers::workloads::{Contender, Fifo, Load, SEVEN, Traffic, Workload};
use peers::{Suite, Table, nanos_per};

const HAZQ: &str = "hazq";
const ORIGINAL: &str = "concurrent-queue";

/// Declares a workload's view of one crate's queue. A producer yields when that is full.
macro_rules! subject {
    ($name:ident, $queue:ty) => {
        struct $name<const BOUNDED: bool>($queue);

        impl<const BOUNDED: bool> Fifo for $name<BOUNDED> {
            type Item = u64;

            fn new(room: usize) -> Self {
                Self(match BOUNDED {
                    true => <$queue>::bounded(room),
                    false => <$queue>::unbounded(),
                })
            }

            #[inline]
            fn push(&self, item: u64) {
                while self.0.push(item).is_err() {
                    thread::yield_now();
                }
            }

            #[inline]
            fn pop(&self) -> Option<u64> {
                self.0.pop().ok()
            }
        }
    };
}

subject!(Ours, hazq::concurrent_queue::ConcurrentQueue<u64>);
subject!(Theirs, concurrent_queue::ConcurrentQueue<u64>);

pub fn run(suite: &mut Suite) {
    seven::<false>(suite, "ConcurrentQueue, unbounded");
    seven::<true>(suite, "ConcurrentQueue of capacity 1024");
}

fn seven<const BOUNDED: bool>(suite: &mut Suite, title: &str) {
    let contenders: [Contender<Traffic>; 2] = [
        (HAZQ, Traffic::run::<Ours<BOUNDED>>),
        (ORIGINAL, Traffic::run::<Theirs<BOUNDED>>),
    ];
    let mut table = (Table::new(title, "ns per item").against(ORIGINAL))
        .mean()
        .note("The rows are the queue's seven workloads.")
        .publish(&[HAZQ, ORIGINAL])
        .publish_rows(&["geometric"]);
    for (name, traffic) in SEVEN {
        let load = Load::new(suite.scale(match traffic {
            Traffic::RoundTrip => 25_000,
            _ => 500_000,
        }));
        for (queue, run) in contenders {
            table.cell(name, queue, move || {
                nanos_per(run(traffic, load), load.items)
            });
        }
    }
    suite.run(table);
}
