//! Async sends and receives, between tasks on tokio.

use std::time::Instant;

use peers::workloads::{checksum, share};
use peers::{Suite, Table, nanos_per};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;

use super::{Load, SHAPES};

const TOKIO: &str = "tokio mpsc";
const ASYNC_CHANNEL: &str = "async-channel";

/// Shapes with tasks by the hundred and the thousand.
const CROWDS: [(&str, (usize, usize)); 4] = [
    ("100P100C", (100, 100)),
    ("1000P1000C", (1000, 1000)),
    ("1000P1C", (1000, 1)),
    ("1P1000C", (1, 1000)),
];

/// Times tasks that `$send` an id and `$recv` an optional one. `$receivers` has one for each task.
macro_rules! transfer {
    ($runtime:ident, $load:ident, $sender:ident, $id:ident => $send:expr, $receivers:expr, $receiver:pat => $recv:expr) => {
        $runtime.block_on(async {
            let start = Instant::now();
            let consume = |$receiver| {
                tokio::spawn(async move {
                    let mut sum = 0;
                    while let Some::<usize>(id) = $recv {
                        sum += id as u64;
                    }
                    sum
                })
            };
            let consumers = Vec::from_iter($receivers.into_iter().map(consume));
            for (index, $sender) in vec![$sender; $load.producers].into_iter().enumerate() {
                tokio::spawn(async move {
                    for $id in share($load.items, $load.producers, index) {
                        $send.unwrap();
                    }
                });
            }
            let mut sum = 0;
            for consumer in consumers {
                sum += consumer.await.unwrap();
            }
            checksum(sum, $load.items);
            nanos_per(start.elapsed(), $load.items)
        })
    };
}

/// Defines `$name` for a multi-consumer channel whose futures come from `$send` and `$recv`.
macro_rules! mpmc {
    ($name:ident, $($channel:ident)::+, $send:ident, $recv:ident) => {
        fn $name(runtime: &Runtime, load: Load) -> f64 {
            use $($channel)::+::{Receiver, bounded, unbounded};
            let (sender, receiver) = load.capacity.map_or_else(unbounded, bounded);
            transfer!(
                runtime, load,
                sender, id => sender.$send(id).await,
                vec![receiver; load.consumers], receiver => Receiver::$recv(&receiver).await.ok()
            )
        }
    };
}

mpmc!(on_hazq, hazq::channel, send_async, recv_async);
mpmc!(on_flume, flume, send_async, recv_async);
mpmc!(on_async_channel, async_channel, send, recv);

fn on_tokio(runtime: &Runtime, load: Load) -> f64 {
    use mpsc::{Receiver, UnboundedReceiver};
    match load.capacity {
        _ if load.consumers > 1 => f64::NAN,
        None => {
            let (sender, receiver) = mpsc::unbounded_channel();
            transfer!(
                runtime, load,
                sender, id => sender.send(id),
                [receiver], mut receiver => UnboundedReceiver::recv(&mut receiver).await
            )
        }
        Some(capacity) => {
            let (sender, receiver) = mpsc::channel(capacity);
            transfer!(
                runtime, load,
                sender, id => sender.send(id).await,
                [receiver], mut receiver => Receiver::recv(&mut receiver).await
            )
        }
    }
}

pub fn run(suite: &mut Suite) {
    for (workers, title) in [(1, "one worker"), (2, "two workers")] {
        let runtime = &Builder::new_multi_thread()
            .worker_threads(workers)
            .build()
            .unwrap();
        let mut table = Table::new(format!("Tasks on tokio, {title}"), "ns per item")
            .note("The rows are four capacities, with 1 to 1,000 tasks at an end. tokio's own channel allows one consumer.")
            .against(ASYNC_CHANNEL)
            .max_rounds(5)
            .mean();
        if workers == 1 {
            table = table
                .publish(&["hazq", "flume", ASYNC_CHANNEL])
                .publish_rows(&[" 1P1C", "geometric"]);
        }
        for (kind, capacity, items) in [
            ("unbounded", None, 200_000),
            ("capacity 1024", Some(1024), 200_000),
            ("capacity 16", Some(16), 100_000),
            ("capacity 1", Some(1), 30_000),
        ] {
            for (name, shape) in SHAPES.into_iter().chain(CROWDS) {
                let (row, load) = (
                    format!("{kind}, {name}"),
                    Load::new(shape, capacity, suite.scale(items)),
                );
                table.cell(&row, "hazq", move || on_hazq(runtime, load));
                table.cell(&row, TOKIO, move || on_tokio(runtime, load));
                table.cell(&row, "flume", move || on_flume(runtime, load));
                table.cell(&row, ASYNC_CHANNEL, move || on_async_channel(runtime, load));
            }
        }
        suite.run(table);
    }
}
