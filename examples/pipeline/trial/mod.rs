//! Runs each design against each monitor, and prints the table.

mod feed;
mod gateway;
mod queues;
mod stages;
mod traders;

use std::io;
use std::time::Duration;

use feed::{Monitor, Writes};
use queues::{HazqQueue, MutexQueue};
use stages::{Outcome, run};
use traders::{Load, Pace, Traders};

type Run = fn(&mut Traders, Load, Writes, Monitor) -> io::Result<Outcome>;

const DESIGNS: [(&str, Run, Writes); 3] = [
    (
        "mutex queues, blocking writes",
        run::<MutexQueue<_>>,
        Writes::Blocking,
    ),
    (
        "hazq, blocking writes",
        run::<HazqQueue<_>>,
        Writes::Blocking,
    ),
    ("hazq, telemetry", run::<HazqQueue<_>>, Writes::Telemetry),
];

const MONITORS: [(&str, Monitor); 3] = [
    ("none", Monitor::Absent),
    ("prompt", Monitor::Prompt),
    ("stalling", Monitor::Stalling),
];

fn argument(position: usize, default: f64) -> io::Result<f64> {
    let Some(text) = std::env::args().nth(position) else {
        return Ok(default);
    };
    let number = text.parse().ok().filter(|n| (0.01..=1e6).contains(n));
    let usage = "usage: pipeline [SECONDS [ORDERS_PER_SECOND]], each from 0.01 to 1000000";
    number.ok_or_else(|| io::Error::other(usage))
}

pub fn compare() -> io::Result<()> {
    let (length, rate) = (
        Duration::from_secs_f64(argument(1, 2.0)?),
        argument(2, 20_000.0)?,
    );
    let steady = Load {
        length,
        pace: Pace::PerSecond(rate),
    };
    let saturating = Load {
        length: length / 4,
        pace: Pace::Saturating,
    };
    let mut traders = Traders::connect()?;

    println!("Latency at {rate} orders a second for {length:?}, then throughput at saturation.");
    println!("\"seen\" is the share of the debug lines that reached the monitor.\n");
    println!(
        "{:<30} {:<9} {:>10} {:>10} {:>5} {:>10} {:>5}",
        "design", "monitor", "mean", "p99.9", "seen", "orders/s", "seen"
    );
    let mut tails = [[0.0; MONITORS.len()]; DESIGNS.len()];
    for ((design, run, writes), tails) in DESIGNS.into_iter().zip(&mut tails) {
        for ((name, monitor), tail) in MONITORS.into_iter().zip(tails) {
            let timed = run(&mut traders, steady, writes, monitor)?;
            let flat_out = run(&mut traders, saturating, writes, monitor)?;
            println!(
                "{design:<30} {name:<9} {:>10.1?} {:>10.1?} {:>4.0}% {:>10.0} {:>4.0}%",
                timed.latency.mean,
                timed.latency.p999,
                timed.percent_seen,
                flat_out.orders_per_second,
                flat_out.percent_seen,
            );
            *tail = timed.latency.p999.as_secs_f64();
        }
    }
    let [[.., blocked], _, [unwatched, _, stalled]] = tails;
    println!("\nWith the stalling monitor, the p99.9 of hazq with telemetry is");
    println!(
        "  {:.0} times lower than that of the first design",
        blocked / stalled
    );
    println!("  {:.2} times its own with no monitor", stalled / unwatched);
    Ok(())
}
