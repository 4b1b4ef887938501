//! The calls that a program makes beside its pushes and pops, on one thread.

use std::hint::black_box;

use peers::{Suite, Table, nanos_per_call};

use super::rivals::{HAZQ, SEG_QUEUE};

const ROWS: [&str; 4] = [
    "`is_empty`",
    "`len`",
    "`pop` before the first push",
    "make, use once, drop",
];

/// Measures the `ROWS` with a type of queue.
macro_rules! measure {
    ($queue:ty, $calls:ident) => {{
        let (used, unused) = (<$queue>::new(), <$queue>::new());
        used.push(1);
        let use_once = || {
            let queue = <$queue>::new();
            black_box(&queue).push(1);
            queue.pop()
        };
        [
            nanos_per_call($calls, || black_box(&used).is_empty()),
            nanos_per_call($calls, || black_box(&used).len()),
            nanos_per_call($calls, || black_box(&unused).pop()),
            nanos_per_call($calls, use_once),
        ]
    }};
}

pub fn run(suite: &mut Suite) {
    let calls = suite.scale(200_000);
    let mut table = Table::new("Single calls", "ns per call").against(SEG_QUEUE);
    table.cells(ROWS, HAZQ, || measure!(hazq::Queue<u64>, calls));
    table.cells(ROWS, SEG_QUEUE, || {
        measure!(crossbeam_queue::SegQueue<u64>, calls)
    });
    suite.run(table);
}
