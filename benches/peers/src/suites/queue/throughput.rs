//! A few threads that keep one queue busy.

use std::time::Duration;

use peers::workloads::{Contender, Idle, Item, Load, PATTERNS, Pattern, SEVEN, Traffic};
use peers::{Suite, Table, cores, thread_counts};

use super::rivals::{
    HAZQ, RAPIDFIRE, SEG_QUEUE, STD_MUTEX, contenders, preallocated_contenders, usual_contenders,
};
use super::{load_for, per_item, row};

const WORK: Duration = Duration::from_nanos(100);
pub fn run(suite: &mut Suite) {
    let headline = per_item("Seven workloads")
        .against(STD_MUTEX)
        .publish(&[HAZQ, SEG_QUEUE])
        .chart("queue", &[HAZQ, SEG_QUEUE, RAPIDFIRE, STD_MUTEX])
        .note("Items are `u64`, and 8P1C means eight producers and one consumer.")
        .note("At an empty queue, a consumer spins for 100 tries and then yields.")
        .note("The peers are the unbounded queues.");
    let load = Load::new(suite.scale(1_500_000));
    seven(suite, headline, &contenders::<u64, _>(), load);

    items::<[u64; 8]>(suite, per_item("Items of 64 bytes"), 400_000);
    items::<[u64; 32]>(suite, per_item("Items of 256 bytes"), 150_000);
    items::<[u64; 128]>(suite, per_item("Items of 1024 bytes"), 50_000);
    items::<[u64; 1024]>(suite, per_item("Items of 8192 bytes"), 5_000);
    items::<Box<u64>>(suite, per_item("Boxed items"), 300_000);

    let working = per_item("Work between operations").note(format!(
        "Includes about {WORK:?} of arithmetic before each push and after each pop."
    ));
    let load = Load::new(suite.scale(100_000)).with_work(WORK);
    seven(suite, working, &usual_contenders::<u64, _>(), load);

    let preallocated = per_item("Preallocated")
        .note("hazq's queue is `with_capacity(1024)`.")
        .note("Its producers call `try_push` and yield if that fails, as those of crossbeam's `ArrayQueue` do.");
    let load = Load::new(suite.scale(500_000));
    seven(suite, preallocated, &preallocated_contenders(), load);

    idle_consumers(suite);
    patterns(suite);
    scaling(suite);
}

fn seven(suite: &mut Suite, table: Table, contenders: &[Contender<Traffic>], load: Load) {
    let mut table = table.mean();
    for (name, traffic) in SEVEN {
        row(
            &mut table,
            name,
            contenders,
            traffic,
            load_for(traffic, load),
        );
    }
    suite.run(table);
}

fn items<T: Item>(suite: &mut Suite, table: Table, count: usize) {
    let load = Load::new(suite.scale(count));
    seven(suite, table, &usual_contenders::<T, _>(), load);
}

fn idle_consumers(suite: &mut Suite) {
    for (title, idle) in [
        ("Spinning consumers", Idle::Spin),
        ("Yielding consumers", Idle::Yield),
    ] {
        let mut table = per_item(title).mean();
        let mut load = Load::new(suite.scale(500_000));
        load.idle = idle;
        for (name, traffic) in SEVEN {
            if let Traffic::Stream(..) = traffic {
                row(
                    &mut table,
                    name,
                    &usual_contenders::<u64, _>(),
                    traffic,
                    load,
                );
            }
        }
        suite.run(table);
    }
}

fn patterns(suite: &mut Suite) {
    let mut single = per_item("Other patterns").max_rounds(5);
    let mut batches = per_item("Batches")
        .mean()
        .max_rounds(5)
        .note("hazq, ubq and the mutexes move a batch at once, and the others an item at a time.");
    for (name, pattern) in PATTERNS {
        let (table, items) = match pattern {
            Pattern::BatchPushPop | Pattern::BatchStream(_) => {
                (&mut batches, suite.scale(1_000_000))
            }
            Pattern::Pipeline(_) => (&mut single, suite.scale(300_000)),
            Pattern::FillAndDrain(backlog) => (&mut single, suite.scale(1_000_000).max(backlog)),
            Pattern::EmptyPop => (&mut single, suite.scale(1_000_000)),
            // In the table of many queues.
            Pattern::InTurn(_) => continue,
        };
        row(
            table,
            name,
            &contenders::<u64, _>(),
            pattern,
            Load::new(items),
        );
    }
    suite.run(single);
    suite.run(batches);
}

fn scaling(suite: &mut Suite) {
    let table = |title, chart| {
        per_item(title)
            .max_rounds(5)
            .line_chart(chart, &[HAZQ, SEG_QUEUE, RAPIDFIRE])
            .note(format!(
                "With more than {} threads, they take turns at the cores.",
                cores()
            ))
    };
    let mut pairs = table("Scaling, as many producers as consumers", "scaling");
    let mut fan_in = table("Scaling, one consumer", "scaling-one-consumer");
    let load = Load::new(suite.scale(1_000_000));
    let contenders = usual_contenders::<u64, _>();
    for threads in thread_counts() {
        for (table, consumers) in [(&mut pairs, threads / 2), (&mut fan_in, 1)] {
            let producers = threads - consumers;
            let name = format!("{producers}P{consumers}C");
            row(
                table,
                &name,
                &contenders,
                Traffic::Stream(producers, consumers),
                load,
            );
        }
    }
    suite.run(pairs);
    suite.run(fan_in);
}
