//! Blocking `send` and `recv`, at each capacity and for each size of message.

use std::iter;
use std::ops::Range;
use std::sync::{Arc, Mutex, mpsc};

use peers::workloads::Item;
use peers::{Suite, Table};

use super::{CROSSBEAM, Load, SHAPES, time_threads};

pub fn run(suite: &mut Suite) {
    crossfire::detect_backoff_cfg();
    let unbounded = Table::new("Unbounded channels", "ns per item")
        .chart("channel", &["hazq", CROSSBEAM, "std mpsc", "flume", "kanal", "crossfire"])
        .note("Items are `u64`, sent and received by blocking calls until the channel disconnects.")
        .note("crossfire uses its `spsc`, `mpsc` or `mpmc` channel, whichever is the narrowest that fits.")
        .note("Several consumers share std's receiver behind a mutex.")
        .publish(&["hazq", CROSSBEAM]);
    let bounded = |capacity| Table::new(format!("Channels of capacity {capacity}"), "ns per item");
    for (table, capacity, items) in [
        (unbounded, None, 1_000_000),
        (bounded("1024"), Some(1024), 500_000),
        (bounded("16"), Some(16), 50_000),
        (bounded("1"), Some(1), 10_000),
        (bounded("0"), Some(0), 10_000),
    ] {
        let mut table = table.against(CROSSBEAM).mean();
        for (name, shape) in SHAPES {
            let load = Load::new(shape, capacity, suite.scale(items));
            for &(channel, run) in CONTENDERS {
                table.cell(name, channel, move || run(load));
            }
        }
        suite.run(table);
    }
    by_size(suite);
}

fn by_size(suite: &mut Suite) {
    let mut table = Table::new("Bounded channels by size of message", "ns per item")
        .note("Each cell is the geometric mean of 1P1C, 4P4C and 8P1C. Messages have 8, 64 or 1,024 bytes.")
        .against(CROSSBEAM)
        .mean()
        .max_rounds(5)
        .publish(&["hazq", CROSSBEAM])
        .publish_rows(&["capacity 16, 8 B", "capacity 1024, 8 B", "geometric"]);
    let sizes: [(usize, [Run; 2]); 3] = [
        (8, [hazq::<u64>, crossbeam::<u64>]),
        (64, [hazq::<[u64; 8]>, crossbeam::<[u64; 8]>]),
        (1024, [hazq::<[u64; 128]>, crossbeam::<[u64; 128]>]),
    ];
    for (capacity, items) in [
        (1, 10_000),
        (16, 50_000),
        (1024, 200_000),
        (65_536, 300_000),
    ] {
        let items = suite.scale(items);
        for (bytes, runs) in sizes {
            for (channel, run) in iter::zip(["hazq", CROSSBEAM], runs) {
                let time = move |(_, shape)| run(Load::new(shape, Some(capacity), items));
                let mean = move || SHAPES.map(time).iter().product::<f64>().cbrt();
                table.cell(&format!("capacity {capacity}, {bytes} B"), channel, mean);
            }
        }
    }
    suite.run(table);
}

/// Times a channel whose ends have the usual `send` and `recv`, though no trait says so. The
/// functions `$senders` and `$receivers` make an end for each thread out of the first.
macro_rules! transfer {
    ($load:ident, $unbounded:path, $bounded:path, $senders:ident, $receivers:ident) => {
        match $load.capacity {
            None => transfer!($load, $unbounded(), $senders, $receivers),
            Some(capacity) => transfer!($load, $bounded(capacity), $senders, $receivers),
        }
    };
    ($load:ident, $channel:expr, $senders:ident, $receivers:ident) => {{
        let (sender, receiver) = $channel;
        transfer(
            $load.items,
            ($senders(sender, $load.producers), |sender, item: T| {
                sender.send(item).is_ok()
            }),
            ($receivers(receiver, $load.consumers), |receiver| {
                receiver.recv().ok()
            }),
        )
    }};
}

type Run = fn(Load) -> f64;
type Contender = (&'static str, Run);

fn hazq<T: Item>(load: Load) -> f64 {
    use hazq::channel::{bounded, unbounded};
    transfer!(load, unbounded, bounded, clones, clones)
}

pub fn crossbeam<T: Item>(load: Load) -> f64 {
    use crossbeam_channel::{bounded, unbounded};
    transfer!(load, unbounded, bounded, clones, clones)
}

/// What the contenders below carry.
type T = u64;

const CONTENDERS: &[Contender] = &[
    ("hazq", hazq::<T>),
    (CROSSBEAM, crossbeam::<T>),
    ("std mpsc", |load| match load.consumers {
        1 => transfer!(load, mpsc::channel, mpsc::sync_channel, clones, only),
        _ => transfer!(load, mpsc::channel, mpsc::sync_channel, clones, locked),
    }),
    ("flume", |load| {
        transfer!(load, flume::unbounded, flume::bounded, clones, clones)
    }),
    ("kanal", |load| {
        transfer!(load, kanal::unbounded, kanal::bounded, clones, clones)
    }),
    ("crossfire", |load| {
        use crossfire::{mpmc, mpsc, spsc};
        match (load.producers, load.consumers) {
            _ if load.capacity == Some(0) => f64::NAN,
            (1, 1) => transfer!(
                load,
                spsc::unbounded_blocking,
                spsc::bounded_blocking,
                only,
                only
            ),
            (_, 1) => transfer!(
                load,
                mpsc::unbounded_blocking,
                mpsc::bounded_blocking,
                clones,
                only
            ),
            _ => transfer!(
                load,
                mpmc::unbounded_blocking,
                mpmc::bounded_blocking,
                clones,
                clones
            ),
        }
    }),
];

fn clones<End: Clone>(end: End, count: usize) -> Vec<End> {
    vec![end; count]
}

fn only<End>(end: End, count: usize) -> Vec<End> {
    assert_eq!(count, 1, "this end cannot be shared");
    vec![end]
}

fn locked(receiver: mpsc::Receiver<u64>, count: usize) -> Vec<LockedReceiver> {
    clones(LockedReceiver(Arc::new(Mutex::new(receiver))), count)
}

#[derive(Clone)]
struct LockedReceiver(Arc<Mutex<mpsc::Receiver<u64>>>);

impl LockedReceiver {
    fn recv(&self) -> Result<u64, mpsc::RecvError> {
        self.0.lock().unwrap().recv()
    }
}

/// Has each sender send its share, and each receiver receive until the channel disconnects.
fn transfer<S: Send, R: Send, I: Item>(
    items: usize,
    (senders, send): (Vec<S>, impl Fn(&S, I) -> bool + Sync),
    (receivers, recv): (Vec<R>, impl Fn(&R) -> Option<I> + Sync),
) -> f64 {
    let produce = |sender: S, ids: Range<usize>| {
        for id in ids {
            assert!(
                send(&sender, I::new(id as u64)),
                "the channel disconnected early"
            );
        }
    };
    let consume = |receiver: R| iter::from_fn(|| recv(&receiver)).map(I::id).sum();
    time_threads(items, (senders, produce), (receivers, consume))
}
