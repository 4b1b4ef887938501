//! `hazq::channel` beside other channels, through blocking `send` and `recv`.

use std::iter;
use std::sync::{Arc, Mutex, mpsc};

use peers::workloads::{checksum, share};
use peers::{Suite, Table, nanos_per, race};

const CROSSBEAM: &str = "crossbeam-channel";

/// Names, producers and consumers.
const SHAPES: [(&str, usize, usize); 3] = [("1P1C", 1, 1), ("4P4C", 4, 4), ("8P1C", 8, 1)];

pub fn run(suite: &mut Suite) {
    crossfire::detect_backoff_cfg();
    let unbounded = Table::new("Unbounded channels", "ns per item")
        .chart("channel", &["hazq", CROSSBEAM, "std mpsc", "flume", "kanal", "crossfire"])
        .note("Items are `u64`, sent and received by blocking calls until the channel disconnects.")
        .note("crossfire uses its `spsc`, `mpsc` or `mpmc` channel, whichever is the narrowest that fits.")
        .note("Several consumers share std's receiver behind a mutex.");
    let bounded = |capacity| Table::new(format!("Channels of capacity {capacity}"), "ns per item");
    for (table, capacity, items) in [
        (unbounded, None, 1_000_000),
        (bounded("1024"), Some(1024), 500_000),
        (bounded("16"), Some(16), 50_000),
    ] {
        let mut table = table.against(CROSSBEAM).mean();
        for (name, producers, consumers) in SHAPES {
            let load = Load {
                capacity,
                producers,
                consumers,
                items: suite.scale(items),
            };
            for &(channel, run) in CONTENDERS {
                table.cell(name, channel, move || run(load));
            }
        }
        suite.run(table);
    }
}

#[derive(Clone, Copy)]
struct Load {
    capacity: Option<usize>,
    producers: usize,
    consumers: usize,
    items: usize,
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
            ($senders(sender, $load.producers), |sender, id| {
                sender.send(id).is_ok()
            }),
            ($receivers(receiver, $load.consumers), |receiver| {
                receiver.recv().ok()
            }),
        )
    }};
}

type Contender = (&'static str, fn(Load) -> f64);

const CONTENDERS: &[Contender] = &[
    ("hazq", |load| {
        use hazq::channel::{bounded, unbounded};
        transfer!(load, unbounded, bounded, clones, clones)
    }),
    (CROSSBEAM, |load| {
        use crossbeam_channel::{bounded, unbounded};
        transfer!(load, unbounded, bounded, clones, clones)
    }),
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

/// Gives each end a thread, and returns the nanoseconds per item.
fn transfer<S: Send, R: Send>(
    items: usize,
    (senders, send): (Vec<S>, impl Fn(&S, u64) -> bool + Sync),
    (receivers, recv): (Vec<R>, impl Fn(&R) -> Option<u64> + Sync),
) -> f64 {
    let (producers, consumers) = (senders.len(), receivers.len());
    let (senders, receivers) = (Mutex::new(senders), Mutex::new(receivers));
    let (elapsed, sums) = race(producers + consumers, |index| {
        if index < producers {
            let sender = take(&senders);
            for id in share(items, producers, index) {
                assert!(send(&sender, id as u64), "the channel disconnected early");
            }
            0
        } else {
            let receiver = take(&receivers);
            iter::from_fn(|| recv(&receiver)).sum()
        }
    });
    checksum(sums.iter().sum(), items);
    nanos_per(elapsed, items)
}

fn take<End>(ends: &Mutex<Vec<End>>) -> End {
    ends.lock()
        .unwrap()
        .pop()
        .expect("there is an end for each thread")
}
