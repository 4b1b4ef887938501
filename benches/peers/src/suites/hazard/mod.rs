//! A shared cell: `hazard::Atomic` beside other reclamation schemes.

mod cells;

use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Instant;

use arc_swap::ArcSwap;
use crossbeam_utils::CachePadded;
use hazarc::AtomicArc;
use hazq::hazard::Domain;
use peers::workloads::beside_idle_threads;
use peers::{Suite, Table, nanos_per, race};

use self::cells::{Cell, Droppable, Haphazard, Hazq, PromptCell, Seize};

/// What the other threads do while the first is timed.
#[derive(Clone, Copy)]
enum Others {
    Nobody,
    Reader,
    /// Stores, then rests for this many nanoseconds.
    Writer(u128),
    /// So many have loaded the cell, and sleep.
    Asleep(usize),
    /// So many loaded the cell, were all alive at once, and have exited.
    Gone(usize),
}

/// Nanoseconds for each of `calls` calls of `timed`.
fn measure<C: Cell>(calls: usize, others: Others, timed: impl Fn(&C, u64) + Sync) -> f64 {
    let cell = CachePadded::new(C::new());
    let load = &|_| _ = black_box(cell.load());
    let time = |threads| time(&*cell, calls, threads, others, &timed);
    match others {
        Others::Nobody => time(1),
        Others::Reader | Others::Writer(_) => time(2),
        Others::Asleep(threads) => beside_idle_threads(threads, load, |_| time(1)),
        Others::Gone(threads) => {
            beside_idle_threads(threads, load, drop);
            // A scope ends before its threads have exited.
            std::thread::sleep(std::time::Duration::from_millis(200));
            time(1)
        }
    }
}

fn time<C: Cell>(
    cell: &C,
    calls: usize,
    threads: usize,
    others: Others,
    timed: &(impl Fn(&C, u64) + Sync),
) -> f64 {
    let done = CachePadded::new(AtomicBool::new(false));
    let (_, spans) = race(threads, |index| {
        let start = Instant::now();
        if index == 0 {
            (0..calls as u64).for_each(|call| timed(black_box(cell), call));
            done.store(true, Relaxed);
        }
        while !done.load(Relaxed) {
            if let Others::Writer(rest) = others {
                cell.store(1);
                let stored = Instant::now();
                while stored.elapsed().as_nanos() < rest {}
            } else {
                black_box(cell.load());
            }
        }
        start.elapsed()
    });
    nanos_per(spans[0], calls)
}

fn add<C: Cell + 'static>(suite: &Suite, loads: &mut Table, stores: &mut Table) {
    let calls = suite.scale(4_000_000);
    for (row, others) in [
        ("1 thread", Others::Nobody),
        ("beside a reader", Others::Reader),
        ("beside a writer, every 10 µs", Others::Writer(10_000)),
        ("beside a writer, every 1 µs", Others::Writer(1_000)),
    ] {
        let load = |cell: &C, _| _ = black_box(cell.load());
        loads.cell(row, C::NAME, move || measure(calls, others, load));
    }
    let calls = suite.scale(500_000);
    for (row, others) in [
        ("1 thread", Others::Nobody),
        ("beside a reader", Others::Reader),
    ] {
        stores.cell(row, C::NAME, move || measure(calls, others, C::store));
    }
}

/// Stores of values that have a destructor, by the libraries that run it at once.
fn prompt_stores(suite: &mut Suite) {
    type Boxed = Box<u64>;

    fn add<C: PromptCell + 'static, B: Cell + 'static>(table: &mut Table, calls: usize) {
        for (row, others) in [
            ("1 thread", Others::Nobody),
            ("beside a reader", Others::Reader),
        ] {
            table.cell(row, C::NAME, move || measure(calls, others, C::store));
        }
        table.cell("a value that owns a box", B::NAME, move || {
            measure(calls, Others::Nobody, B::store)
        });
        table.cell("read, copy and update", C::NAME, move || {
            measure(calls, Others::Nobody, |cell: &C, _| cell.increment())
        });
    }

    fn add_crowd<C: Cell + 'static>(table: &mut Table, row: &str, calls: usize, others: Others) {
        table.cell(row, C::NAME, move || measure(calls, others, C::store));
    }

    let new_table = |title: String| Table::new(title, "ns per call").against("arc-swap");
    let mut table = new_table("Store a value that has a destructor".into());
    let calls = suite.scale(200_000);
    add::<Hazq<Droppable>, Hazq<Boxed>>(&mut table, calls);
    add::<ArcSwap<Droppable>, ArcSwap<Boxed>>(&mut table, calls);
    add::<AtomicArc<Droppable>, AtomicArc<Boxed>>(&mut table, calls);
    suite.run(table);

    // The peers' lists of threads never shrink, so each crowd has a table, and the larger goes last.
    for (crowd, calls, others) in [
        ("64 living threads", 40_000, Others::Asleep(63)),
        ("1,000 threads gone", 10_000, Others::Gone(1000)),
    ] {
        let mut table = new_table(format!("The same store, with {crowd}"));
        let calls = suite.scale(calls);
        add_crowd::<Hazq<Droppable>>(&mut table, crowd, calls, others);
        add_crowd::<ArcSwap<Droppable>>(&mut table, crowd, calls, others);
        add_crowd::<AtomicArc<Droppable>>(&mut table, crowd, calls, others);
        suite.run(table);
    }
}

/// Protects two pointers in turn with a hazard that the thread keeps, as a traversal does.
fn kept_hazard(suite: &Suite) -> Table<'static> {
    fn time(calls: usize, mut protect: impl FnMut(&AtomicPtr<u64>) -> *mut u64) -> f64 {
        let mut values = [0, 1];
        let sources = values.each_mut().map(|value| AtomicPtr::new(value));
        let start = Instant::now();
        for call in 0..calls {
            black_box(protect(black_box(&sources[call % 2])));
        }
        nanos_per(start.elapsed(), calls)
    }

    let calls = suite.scale(4_000_000);
    let title = "Protect a pointer with a hazard that is kept";
    let mut table = Table::new(title, "ns per call").against(Haphazard::NAME);
    for (name, asymmetric) in [(Hazq::<u64>::NAME, false), (Hazq::<u64, true>::NAME, true)] {
        table.cell("1 thread", name, move || {
            let domain = Domain::builder().asymmetric(asymmetric).build();
            let mut hazard = domain.hazard();
            time(calls, |source| hazard.protect(source))
        });
    }
    table.cell("1 thread", Haphazard::NAME, move || {
        let mut hazard = haphazard::HazardPointer::new();
        time(calls, |source| {
            hazard.protect_ptr(source).expect("never null").0.as_ptr()
        })
    });
    table
}

pub fn run(suite: &mut Suite) {
    let table = |title| Table::new(title, "ns per call").against("arc-swap").mean();
    let mut loads = table("Load a shared value and drop the guard");
    let mut stores = table("Store a plain value, with its reclamation");
    for add in [
        add::<Hazq<u64>>,
        add::<Hazq<u64, true>>,
        add::<Haphazard>,
        add::<ArcSwap<u64>>,
        add::<AtomicArc<u64>>,
        add::<crossbeam_epoch::Atomic<u64>>,
        add::<Seize>,
    ] {
        add(suite, &mut loads, &mut stores);
    }
    let loads = loads
        .publish(&["hazq", "hazq asymmetric", "arc-swap", "crossbeam-epoch"])
        .publish_rows(&["1 thread", "geometric"]);
    suite.run(loads);
    suite.run(stores);
    suite.run(kept_hazard(suite));
    prompt_stores(suite);
}
