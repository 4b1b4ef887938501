//! Request and reply: short-lived channels, and one message at a time.

use std::hint::black_box;
use std::ops::Range;
use std::thread;

use peers::{Suite, Table, nanos_per_call};

use super::{CROSSBEAM, time_threads};

const ROWS: [&str; 5] = [
    "make `unbounded()`, use once, drop",
    "make `bounded(1)`, use once, drop",
    "`bounded(1)` on one thread",
    "the same after 2,000 threads have used it",
    "round trip between two threads",
];

/// Measures the `ROWS` with a crate's channels.
macro_rules! measure {
    ($($channel:ident)::+, $items:ident) => {{
        use $($channel)::+::{Receiver, Sender, bounded, unbounded};
        let use_once = |(sender, receiver): (Sender<u64>, Receiver<u64>)| {
            sender.send(1).unwrap();
            receiver.recv().unwrap();
        };
        let short_unbounded = nanos_per_call($items, || use_once(black_box(unbounded())));
        let short_bounded = nanos_per_call($items, || use_once(black_box(bounded(1))));

        let (sender, receiver) = bounded(1);
        let pass = || {
            sender.send(1_u64).unwrap();
            black_box(receiver.recv().unwrap());
        };
        let fresh = nanos_per_call($items, pass);
        (0..2000).for_each(|_| thread::scope(|scope| _ = scope.spawn(pass)));
        let used = nanos_per_call($items, pass);

        let ((requests, requested), (replies, replied)) = (bounded(1), bounded(1));
        let ask = |(), ids: Range<usize>| {
            for id in ids {
                requests.send(id as u64).unwrap();
                replied.recv().unwrap();
            }
        };
        let trips = $items / 10;
        let answer = |()| {
            requested
                .iter()
                .take(trips)
                .inspect(|_| replies.send(()).unwrap())
                .sum()
        };
        let round_trip = time_threads(trips, (vec![()], ask), (vec![()], answer));
        [short_unbounded, short_bounded, fresh, used, round_trip]
    }};
}

pub fn run(suite: &mut Suite) {
    let items = suite.scale(100_000);
    let mut table = Table::new("Request and reply", "ns per message")
        .against(CROSSBEAM)
        .max_rounds(5);
    table.cells(ROWS, "hazq", || measure!(hazq::channel, items));
    table.cells(ROWS, CROSSBEAM, || measure!(crossbeam_channel, items));
    table.cells(ROWS, "flume", || measure!(flume, items));
    suite.run(table);
}
