//! Many queues for each thread, and many threads for each queue.

use peers::workloads::{Bystanders, IdleSenders, Load, ManyQueues, Pattern};
use peers::{Suite, nanos_per};

use super::rivals::main_contenders;
use super::{per_item, row};

pub fn run(suite: &mut Suite) {
    many_queues(suite);
    bystanders(suite);
    idle_senders(suite);
}

fn many_queues(suite: &mut Suite) {
    let mut table = per_item("Many queues")
        .max_rounds(5)
        .note("In turn: one thread pushes to every queue, then pops from every queue.")
        .note("At random: each thread picks a queue, and pushes and pops one item there, or 200 in a burst.")
        .note("1P1C: a producer deals items to the queues in turn, and a consumer follows it.");
    let load = Load::new(suite.scale(400_000));
    for queues in [8, 37, 1_000, 10_000] {
        let name = |way| format!("{queues} queues, {way}");
        let in_turn = Pattern::InTurn(queues);
        row(
            &mut table,
            &name("in turn"),
            &main_contenders::<u64, _>(),
            in_turn,
            load,
        );
        let visits = |threads, burst| ManyQueues::Visits {
            queues,
            threads,
            burst,
        };
        for (way, workload) in [
            ("at random", visits(1, 1)),
            ("in bursts", visits(1, 200)),
            ("4 threads at random", visits(4, 1)),
            ("1P1C", ManyQueues::Dealt(queues)),
        ] {
            row(
                &mut table,
                &name(way),
                &main_contenders::<u64, _>(),
                workload,
                load,
            );
        }
    }
    suite.run(table);
}

fn bystanders(suite: &mut Suite) {
    let mut table = per_item("After other threads")
        .max_rounds(3)
        .note("Each of them has pushed and popped so many items on the same queue, and now sleeps or has exited.");
    let load = Load::new(suite.scale(1_000_000));
    // 3,000 items are enough for each to ask for a lease at both ends.
    for (threads, items_each, gone) in [
        (20, 3_000, false),
        (2_000, 1, false),
        (2_000, 3_000, false),
        (2_000, 3_000, true),
    ] {
        let past = format!(
            "{threads} {} after {items_each}",
            if gone { "gone" } else { "idle" }
        );
        let crowd = Bystanders {
            threads,
            items_each,
            gone,
        };
        for (queue, run) in main_contenders::<u64, Bystanders>() {
            let rows = Bystanders::TRAFFIC.map(|(traffic, _)| format!("{past}, {traffic}"));
            table.cells(rows, queue, move || {
                run(crowd, load).map(|elapsed| nanos_per(elapsed, load.items))
            });
        }
    }
    suite.run(table);
}

fn idle_senders(suite: &mut Suite) {
    let senders = suite.scale(4_000);
    let mut table = per_item("Senders that go idle").max_rounds(3).note(format!(
        "{senders} threads push and then sleep, one after another. Then one thread pops everything."
    ));
    for each in [40, 2_000] {
        let (name, load) = (format!("{each} items each"), Load::new(senders * each));
        row(
            &mut table,
            &name,
            &main_contenders::<u64, _>(),
            IdleSenders(senders),
            load,
        );
    }
    suite.run(table);
}
