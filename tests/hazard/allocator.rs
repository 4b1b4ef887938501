//! A global allocator that uses a cell, and so calls the domain from inside the domain.

#![cfg(not(miri))]

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use hazq::hazard::{Atomic, Domain};

use crate::{retire, run_and_exit};
use common::{Drops, Token, heap, isolated};

/// Enough of everything to grow each of a thread's structures.
fn use_the_domain(domain: &Domain, drops: &Drops) {
    let (plain, prompt) = (
        Atomic::new_in(0, domain),
        Atomic::new_in(drops.token(), domain),
    );
    let _guards = [(); 12].map(|()| prompt.swap(drops.token()));
    for n in 0..300 {
        plain.store(n);
        retire(domain, drops.token());
    }
}
const TOKENS_PER_USE: usize = 313;

/// With no guard against recursion: a first load that called the allocator would never end.
#[test]
fn the_allocator_may_load_at_every_call() {
    static CELLS: OnceLock<[Atomic<usize>; 2]> = OnceLock::new();
    static SUM: AtomicUsize = AtomicUsize::new(0);
    isolated(|| {
        let cells = CELLS.get_or_init(|| [Atomic::new(1), Atomic::new_in(1, &Domain::new())]);
        let load = || {
            let guards = [(); 6].map(|()| CELLS.get().unwrap().each_ref().map(Atomic::load));
            SUM.fetch_add(guards.iter().flatten().map(|it| **it).product(), SeqCst);
        };
        heap::HOOK.set(load).unwrap();
        let drops = Drops::default();
        for domain in [cells[0].domain(), cells[1].domain(), &Domain::new()] {
            run_and_exit(|| use_the_domain(domain, &drops));
            domain.reclaim();
            assert!(domain.stats().threads <= 3, "{domain:?}");
        }
        assert_eq!(drops.count(), 3 * TOKENS_PER_USE);
        assert!(SUM.load(SeqCst) > 1000);
    });
}

#[test]
fn a_first_load_in_the_global_domain_does_not_call_the_allocator() {
    let cell = Atomic::new(0);
    run_and_exit(|| {
        let calls = heap::calls_during(|| drop([(); 20].map(|()| cell.load())));
        // Elsewhere, std may allocate to register a thread-local's destructor.
        assert!(calls <= usize::from(!cfg!(target_os = "linux")));
    });
}

/// As a profiler does, it leaves out the allocations that its own writes make.
#[test]
fn the_allocator_may_write_from_any_of_a_threads_first_calls() {
    static CELLS: OnceLock<(Atomic<Token>, Atomic<usize>, Drops)> = OnceLock::new();
    static WRITES: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        /// How many of this thread's calls to the allocator pass before each makes it write.
        static QUIET: Cell<usize> = const { Cell::new(usize::MAX) };
    }
    fn write() {
        let quiet = QUIET.replace(usize::MAX);
        if quiet == 0 {
            let (prompt, plain, drops) = CELLS.get().unwrap();
            plain.store(WRITES.fetch_add(1, SeqCst));
            prompt.swap(drops.token());
        }
        QUIET.set(quiet.saturating_sub(1));
    }
    isolated(|| {
        let (domain, written, used) = (Domain::new(), Drops::default(), Drops::default());
        let (prompt, plain) = (
            Atomic::new_in(written.token(), &domain),
            Atomic::new_in(0, &domain),
        );
        CELLS.set((prompt, plain, written.clone())).unwrap();
        heap::HOOK.set(write).unwrap();
        for quiet in 0..40 {
            run_and_exit(|| {
                QUIET.set(quiet);
                use_the_domain(&domain, &used);
            });
        }
        domain.reclaim();
        assert_eq!(used.count(), 40 * TOKENS_PER_USE);
        assert_eq!(written.count(), WRITES.load(SeqCst));
        assert!(written.count() > 1000);
        assert_eq!((domain.stats().threads, domain.stats().pending), (1, 0));
    });
}
