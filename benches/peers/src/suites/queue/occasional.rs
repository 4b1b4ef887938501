//! Producers that work between pushes, which is how most programs use a queue.

use std::iter;
use std::time::{Duration, Instant};

use peers::workloads::{Fifo, Item, Load, Workload};
use peers::{Suite, Table, cores, quantile, race, thread_counts};

use super::rivals::{HAZQ, RAPIDFIRE, SEG_QUEUE, main_contenders};
use super::table;

const MEASURES: [&str; 4] = ["push p50", "push p99.9", "delivery p50", "delivery p99"];

pub fn run(suite: &mut Suite) {
    let mut table = per_operation("Pushes now and then")
        .publish(&[HAZQ, SEG_QUEUE, RAPIDFIRE])
        .publish_rows(&["1 µs, push p50", "1 µs, delivery p50"]);
    for (producers, consumers, micros) in [(2, 0, 1), (1, 1, 1), (1, 1, 20)] {
        rows(suite, &mut table, producers, consumers, micros);
    }
    suite.run(table);

    let mut scaling = per_operation("Scaling, pushes now and then");
    for threads in thread_counts()
        .into_iter()
        .filter(|&threads| threads <= cores())
    {
        for micros in [2, 20] {
            rows(suite, &mut scaling, threads - 1, 1, micros);
            if threads > 2 {
                rows(suite, &mut scaling, threads / 2, threads / 2, micros);
            }
        }
    }
    suite.run(scaling);
}

fn per_operation(title: &str) -> Table<'static> {
    table(title, "ns per operation").max_rounds(5).note(
        "Each producer pushes after a random time with that mean, and consumers poll. A delivery lasts from \
         the start of a push to the end of its pop. Each time includes a reading of the clock.",
    )
}

fn rows(suite: &Suite, table: &mut Table, producers: usize, consumers: usize, micros: u64) {
    let gap = Duration::from_micros(micros);
    let workload = NowAndThen {
        producers,
        consumers,
        gap,
    };
    let load = Load::new(suite.scale(producers * (40_000 / micros as usize).max(5_000)));
    let names = MEASURES.map(|measure| format!("{producers}P{consumers}C, {micros} µs, {measure}"));
    for (queue, run) in main_contenders::<u64, NowAndThen>() {
        if consumers == 0 {
            let pushes = move || *run(workload, load).first_chunk::<2>().unwrap();
            table.cells([&names[0], &names[1]], queue, pushes);
        } else {
            table.cells(names.clone(), queue, move || run(workload, load));
        }
    }
}

/// Each item is the time of its push. With no consumer, the items stay until the end.
#[derive(Clone, Copy)]
struct NowAndThen {
    producers: usize,
    consumers: usize,
    gap: Duration,
}

impl Workload for NowAndThen {
    /// The `MEASURES`.
    type Outcome = [f64; 4];

    fn run<Q: Fifo>(self, load: Load) -> [f64; 4] {
        let (queue, start) = (Q::new(load.items), Instant::now());
        let now = || start.elapsed().as_nanos() as u64;
        let gap = self.gap.as_nanos() as u64;
        let each = load.items / self.producers / self.consumers.max(1) * self.consumers.max(1);
        let produce = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let push = |_| {
                let due = now() + random.u64(gap / 2..gap * 3 / 2);
                let began = iter::repeat_with(now).find(|&time| time >= due).unwrap();
                queue.push(Q::Item::new(began));
                now() - began
            };
            Vec::from_iter((0..each).map(push))
        };
        let deliver = |_| loop {
            match queue.pop() {
                Some(item) => return now() - item.id(),
                None => std::hint::spin_loop(),
            }
        };
        let (_, mut times) = race(self.producers + self.consumers, |index| {
            match index < self.producers {
                true => produce(index as u64),
                false => Vec::from_iter((0..each * self.producers / self.consumers).map(deliver)),
            }
        });
        let mut deliveries = times.split_off(self.producers).concat();
        let mut pushes = times.concat();
        let left = iter::from_fn(|| queue.pop()).count();
        assert_eq!(
            deliveries.len() + left,
            pushes.len(),
            "an item was lost or doubled"
        );
        let rank = |times: &mut [u64], fraction| match times.is_empty() {
            true => f64::NAN,
            false => quantile(times, fraction) as f64,
        };
        [
            rank(&mut pushes, 0.5),
            rank(&mut pushes, 0.999),
            rank(&mut deliveries, 0.5),
            rank(&mut deliveries, 0.99),
        ]
    }
}
