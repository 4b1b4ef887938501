//! A shared cell holding one `u64`: `hazard::Atomic` beside other reclamation schemes.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use hazq::hazard::{Atomic, Domain, FenceMode};
use peers::{Suite, Table, nanos_per, race};
use seize::Guard as _;

/// Each `load` protects the value, reads it and lets it go. Each `store` boxes a new value, and
/// pays for its share of freeing the old ones.
trait Cell: Sync {
    const NAME: &str;
    fn new() -> Self;
    fn load(&self) -> u64;
    fn store(&self, value: u64);
}

struct Hazq<const ASYMMETRIC: bool>(Atomic<u64>);

impl<const ASYMMETRIC: bool> Cell for Hazq<ASYMMETRIC> {
    const NAME: &str = if ASYMMETRIC {
        "hazq asymmetric"
    } else {
        "hazq"
    };

    fn new() -> Self {
        if !ASYMMETRIC {
            return Self(Atomic::new(0));
        }
        let domain = Domain::builder().asymmetric(true).build();
        assert_eq!(domain.stats().fence, FenceMode::Asymmetric);
        Self(Atomic::new_in(0, &domain))
    }

    #[inline]
    fn load(&self) -> u64 {
        *self.0.load()
    }

    #[inline]
    fn store(&self, value: u64) {
        self.0.store(value);
    }
}

struct Haphazard(haphazard::AtomicPtr<u64>);

impl Cell for Haphazard {
    const NAME: &str = "haphazard";

    fn new() -> Self {
        Self(Box::new(0).into())
    }

    #[inline]
    fn load(&self) -> u64 {
        *self
            .0
            .safe_load(&mut haphazard::HazardPointer::new())
            .expect("never null")
    }

    #[inline]
    fn store(&self, value: u64) {
        let old = self.0.swap(Box::new(value)).expect("never null");
        // SAFETY: this thread unlinked it, and readers use the global domain.
        unsafe { old.retire() };
    }
}

impl Cell for arc_swap::ArcSwap<u64> {
    const NAME: &str = "arc-swap";

    fn new() -> Self {
        Self::from_pointee(0)
    }

    #[inline]
    fn load(&self) -> u64 {
        **Self::load(self)
    }

    #[inline]
    fn store(&self, value: u64) {
        Self::store(self, Arc::new(value));
    }
}

impl Cell for hazarc::AtomicArc<u64> {
    const NAME: &str = "hazarc";

    fn new() -> Self {
        Self::from(Arc::new(0))
    }

    #[inline]
    fn load(&self) -> u64 {
        **Self::load(self)
    }

    #[inline]
    fn store(&self, value: u64) {
        Self::store(self, Arc::new(value));
    }
}

impl Cell for crossbeam_epoch::Atomic<u64> {
    const NAME: &str = "crossbeam-epoch";

    fn new() -> Self {
        Self::new(0)
    }

    #[inline]
    fn load(&self) -> u64 {
        // SAFETY: the pointer is never null, and the thread is pinned.
        unsafe { *Self::load(self, Acquire, &crossbeam_epoch::pin()).deref() }
    }

    #[inline]
    fn store(&self, value: u64) {
        let guard = crossbeam_epoch::pin();
        let old = self.swap(crossbeam_epoch::Owned::new(value), AcqRel, &guard);
        // SAFETY: this thread unlinked it.
        unsafe { guard.defer_destroy(old) };
    }
}

struct Seize {
    current: CachePadded<AtomicPtr<u64>>,
    collector: seize::Collector,
}

impl Cell for Seize {
    const NAME: &str = "seize";

    fn new() -> Self {
        Self {
            current: AtomicPtr::new(Box::into_raw(Box::new(0))).into(),
            collector: seize::Collector::new(),
        }
    }

    #[inline]
    fn load(&self) -> u64 {
        let guard = self.collector.enter();
        // SAFETY: the pointer is never null, and the guard protects it.
        unsafe { *guard.protect(&self.current, Acquire) }
    }

    #[inline]
    fn store(&self, value: u64) {
        let old = self.current.swap(Box::into_raw(Box::new(value)), AcqRel);
        // SAFETY: this thread unlinked the box.
        unsafe { self.collector.retire(old, seize::reclaim::boxed) };
    }
}

/// What the other threads do while the first is timed.
#[derive(Clone, Copy)]
enum Others {
    Nobody,
    Reader,
    /// Stores, then rests for this many nanoseconds.
    Writer(u128),
}

/// Nanoseconds for each of `calls` calls of `timed`.
fn measure<C: Cell>(calls: usize, others: Others, timed: impl Fn(&C, u64) + Sync) -> f64 {
    let cell = CachePadded::new(C::new());
    let done = CachePadded::new(AtomicBool::new(false));
    let threads = if matches!(others, Others::Nobody) {
        1
    } else {
        2
    };
    let (_, spans) = race(threads, |index| {
        let start = Instant::now();
        if index == 0 {
            (0..calls as u64).for_each(|call| timed(black_box(&cell), call));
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
    for (name, asymmetric) in [(Hazq::<false>::NAME, false), (Hazq::<true>::NAME, true)] {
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
    let mut stores = table("Store a shared value, with its reclamation");
    for add in [
        add::<Hazq<false>>,
        add::<Hazq<true>>,
        add::<Haphazard>,
        add::<arc_swap::ArcSwap<u64>>,
        add::<hazarc::AtomicArc<u64>>,
        add::<crossbeam_epoch::Atomic<u64>>,
        add::<Seize>,
    ] {
        add(suite, &mut loads, &mut stores);
    }
    suite.run(loads);
    suite.run(stores);
    suite.run(kept_hazard(suite));
}
