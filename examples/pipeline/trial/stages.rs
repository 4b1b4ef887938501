//! One run of the pipeline.

use std::time::Instant;
use std::{io, iter, process, thread};

use hazq::telemetry::{Counter, Summary};

use super::feed::{Feed, Monitor, Writes};
use super::gateway::Order;
use super::queues::Queue;
use super::traders::{Load, Traders, trade};

const WORKERS: usize = 2;

pub struct Outcome {
    pub latency: Summary,
    pub orders_per_second: f64,
    pub percent_seen: f64,
}

/// Stands in for a worker's real job: a few hundred nanoseconds of arithmetic.
fn price(id: u64) -> u64 {
    let mix = |x: u64, _| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..100).fold(id, mix) % 100_000
}

/// The other stages would wait for ever on one that has failed.
fn or_exit<T>(outcome: io::Result<T>) -> T {
    outcome.unwrap_or_else(|error| {
        eprintln!("a stage failed: {error}");
        process::exit(1)
    })
}

/// `None` in a queue tells one consumer to finish.
pub fn run<Q: Queue<Option<Order>>>(
    Traders {
        connections,
        gateway,
    }: &mut Traders,
    load: Load,
    writes: Writes,
    monitor: Monitor,
) -> io::Result<Outcome> {
    let (orders, fills) = (Q::default(), Q::default());
    let (mut feed, monitors_end) = Feed::open(writes, monitor)?;
    let (latency, done) = (feed.histogram("order_latency")?, Counter::new());
    let start = Instant::now();

    let watch = move |end| thread::spawn(move || monitor.watch(end, start, load.length));
    let watching = monitors_end.map(watch);
    thread::scope(|scope| {
        scope.spawn(|| or_exit(trade(connections, load, start, &done)));
        scope.spawn(|| {
            or_exit(gateway.run(|order| orders.put(Some(order))));
            (0..WORKERS).for_each(|_| orders.put(None));
            // A run ends only after its last order, so no worker has more to add.
            fills.put(None);
        });
        for _ in 0..WORKERS {
            scope.spawn(|| {
                while let Some(mut order) = orders.take() {
                    order.price = price(order.id);
                    fills.put(Some(order));
                }
            });
        }
        scope.spawn(|| {
            for Order { id, due, price } in iter::from_fn(|| fills.take()) {
                or_exit(feed.publish(format_args!("order {id} filled at {price}")));
                latency.record(start.elapsed() - due);
                done.increment();
            }
        });
    });
    let elapsed = start.elapsed();
    drop(feed);
    let seen = watching.map_or(Ok(0), |monitor| monitor.join().unwrap())?;
    Ok(Outcome {
        latency: latency.total(),
        orders_per_second: done.get() as f64 / elapsed.as_secs_f64(),
        percent_seen: 100.0 * seen as f64 / done.get() as f64,
    })
}
