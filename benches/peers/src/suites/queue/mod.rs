//! `Queue` beside other queues for many producers and many consumers.

#[cfg(target_os = "linux")]
mod inversion;
mod rivals;
mod tails;

use std::time::Duration;

use peers::workloads::{Idle, Item, Load, PATTERNS, Pattern, SEVEN, Traffic, Workload};
use peers::{Suite, Table, nanos_per};

use rivals::{ARRAY_QUEUE, HAZQ, SEG_QUEUE, STD_MUTEX, contenders};
use tails::Tails;

const WORK: Duration = Duration::from_nanos(100);

pub fn run(suite: &mut Suite) {
    let headline = throughput("Seven workloads")
        .against(STD_MUTEX)
        .chart("queue", &[HAZQ, SEG_QUEUE, STD_MUTEX])
        .note("Items are `u64`, and 8P1C means eight producers and one consumer.")
        .note("At an empty queue, a consumer spins for 100 tries and then yields.")
        .note("`ArrayQueue` holds 1,024 items, and is no peer because it is bounded.");
    seven::<u64>(suite, headline, Load::new(suite.scale(1_500_000)));

    let load = Load::new(suite.scale(400_000));
    seven::<[u64; 8]>(suite, throughput("Items of 64 bytes"), load);
    seven::<[u64; 128]>(
        suite,
        throughput("Items of 1024 bytes"),
        Load::new(suite.scale(50_000)),
    );
    seven::<Box<u64>>(suite, throughput("Boxed items"), load);

    let working = throughput("Work between operations").note(format!(
        "Includes about {WORK:?} of arithmetic before each push and after each pop."
    ));
    seven::<u64>(
        suite,
        working,
        Load::new(suite.scale(100_000)).with_work(WORK),
    );

    for (title, idle) in [
        ("Spinning consumers", Idle::Spin),
        ("Yielding consumers", Idle::Yield),
    ] {
        let mut table = throughput(title).mean();
        for (name, traffic) in SEVEN {
            if let Traffic::Stream(..) = traffic {
                let mut load = Load::new(suite.scale(500_000));
                load.idle = idle;
                row::<u64, _>(&mut table, name, traffic, load);
            }
        }
        suite.run(table);
    }

    patterns(suite);
    tails(suite);
    #[cfg(target_os = "linux")]
    inversion::run(suite);
}

fn throughput(title: &str) -> Table<'static> {
    Table::new(title, "ns per item")
        .against(SEG_QUEUE)
        .aside(ARRAY_QUEUE)
}

fn row<T: Item, W>(table: &mut Table, name: &str, workload: W, load: Load)
where
    W: Workload<Outcome = Duration> + 'static,
{
    for (queue, run) in contenders::<T, W>() {
        table.cell(name, queue, move || {
            nanos_per(run(workload, load), load.items)
        });
    }
}

fn seven<T: Item>(suite: &mut Suite, table: Table, load: Load) {
    let mut table = table.mean();
    for (name, traffic) in SEVEN {
        let mut load = load;
        if let Traffic::RoundTrip = traffic {
            load.items /= 10;
        }
        row::<T, _>(&mut table, name, traffic, load);
    }
    suite.run(table);
}

fn patterns(suite: &mut Suite) {
    let mut single = throughput("Other patterns");
    let mut batches = throughput("Batches")
        .mean()
        .note("hazq, ubq and the mutexes move a batch at once, and the others an item at a time.");
    for (name, pattern) in PATTERNS {
        let (table, items) = match pattern {
            Pattern::BatchPushPop | Pattern::BatchStream(_) => {
                (&mut batches, suite.scale(1_000_000))
            }
            Pattern::Pipeline(_) => (&mut single, suite.scale(300_000)),
            Pattern::FillAndDrain(backlog) => (&mut single, suite.scale(1_000_000).max(backlog)),
            Pattern::EmptyPop | Pattern::InTurn(_) => (&mut single, suite.scale(1_000_000)),
        };
        row::<u64, _>(table, name, pattern, Load::new(items));
    }
    suite.run(single);
    suite.run(batches);
}

fn tails(suite: &mut Suite) {
    let mut table = Table::new("Tails", "ns per operation")
        .against(SEG_QUEUE)
        .aside(ARRAY_QUEUE)
        .note("Each time includes a reading of the clock, and any interrupt or preemption.")
        .note("Pops that found nothing count towards the maximum only.");
    let load = Load::new(suite.scale(200_000));
    for (name, traffic) in [
        ("1 thread", Traffic::PushPop(1)),
        ("1P1C", Traffic::Stream(1, 1)),
        ("2P2C", Traffic::Stream(2, 2)),
    ] {
        for (queue, run) in contenders::<u64, Tails>() {
            let rows = Tails::MEASURES.map(|measure| format!("{name}, {measure}"));
            table.cells(rows, queue, move || run(Tails(traffic), load));
        }
    }
    suite.run(table);
}
