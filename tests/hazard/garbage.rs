use std::panic::{catch_unwind, panic_any};
use std::sync::{LazyLock, mpsc};
use std::{mem, ptr, thread};

use hazq::hazard::{Atomic, Domain};

use crate::{on_drop, retire, scaled};
use common::{Drops, Token, heap, isolated, watchdog};

#[test]
fn a_parked_reader_does_not_let_garbage_grow() {
    let _watchdog = watchdog();
    let (domain, drops) = (Domain::new(), Drops::default());
    let cell = &Atomic::new_in((0, drops.token()), &domain);
    let (parked, has_parked) = mpsc::channel();
    thread::scope(|scope| {
        let (_resume, resumed) = mpsc::channel::<()>();
        scope.spawn(move || {
            let guard = cell.load();
            parked.send(()).unwrap();
            resumed.recv().unwrap_err();
            assert_eq!(guard.0, 0);
        });
        has_parked.recv().unwrap();
        for retired in 1..=scaled(1_000_000) {
            cell.store((retired, drops.token()));
            retire(&domain, drops.token());
            assert!(2 * retired - drops.count() <= 128);
        }
    });
}

#[test]
fn the_bound_holds_with_more_guards_than_the_threshold() {
    let domain = Domain::new();
    let cell = Atomic::new_in(0, &domain);
    let guards: Vec<_> = (1..=scaled(1000)).map(|next| cell.swap(next)).collect();
    let before = domain.stats();
    for _ in 0..scaled(20_000) {
        cell.store(0);
        assert!(domain.stats().pending <= 2 * before.slots);
    }
    // A scan for each store would be within the bound too, but quadratic.
    assert!(domain.stats().scans - before.scans <= 25);
    assert!(guards.iter().map(|guard| **guard).eq(0..guards.len()));
}

#[test]
fn a_scan_comes_at_the_threshold() {
    let (domain, drops) = (Domain::builder().threshold(10).build(), Drops::default());
    (0..9).for_each(|_| retire(&domain, drops.token()));
    assert_eq!((domain.stats().pending, domain.stats().scans), (9, 0));
    retire(&domain, drops.token());
    assert_eq!((drops.count(), domain.stats().scans), (10, 1));
}

#[test]
fn a_few_large_objects_bring_a_scan() {
    let (domain, drops) = (Domain::new(), Drops::default());
    (0..4).for_each(|_| retire(&domain, (drops.token(), [0u8; 64 << 10])));
    assert_eq!(drops.count(), 4);
}

#[test]
fn a_cell_and_its_domain_go_in_either_order() {
    for cell_first in [true, false] {
        let (domain, drops) = (Domain::new(), Drops::default());
        let cell = Atomic::new_in(drops.token(), &domain);
        (0..4).for_each(|_| cell.store(drops.token()));
        if cell_first {
            drop((cell, domain));
        } else {
            drop(domain);
            assert_eq!(drops.count(), 4);
            drop(cell);
        }
        assert_eq!(drops.count(), 5);
    }
}

#[test]
fn cells_inside_garbage_do_not_keep_their_domain_alive() {
    let (domain, drops) = (Domain::new(), Drops::default());
    let inner = || Atomic::new_in(drops.token(), &domain);
    let outer = Atomic::new_in(inner(), &domain);
    outer.load().store(drops.token());
    crate::replace_read(&outer, inner());
    retire(&domain, inner());
    drop((domain, outer));
    assert_eq!(drops.count(), 4);
}

/// One drop finds the garbage protected, and has it in hand while the other looks for it.
#[test]
fn cells_inside_garbage_go_when_the_last_two_handles_are_dropped_at_once() {
    let _watchdog = watchdog();
    for _ in 0..3 {
        let (domain, drops) = (Domain::new(), Drops::default());
        let cell = Box::into_raw(Box::new(Atomic::new_in(drops.token(), &domain)));
        let ours = domain.clone();
        let mut guard = ours.hazard();
        guard.publish(cell);
        // SAFETY: the box was never shared.
        unsafe { domain.retire(cell) };
        // Many keys to sort make the scan slow.
        for key in 0..scaled(30_000) {
            let mut hazard = domain.hazard();
            hazard.publish(ptr::without_provenance::<u8>(key * 7919 % 30_011));
            mem::forget(hazard);
        }
        let other = thread::spawn(|| drop(domain));
        // A scan is counted once it has the garbage in hand.
        while ours.stats().scans == 0 {
            thread::yield_now();
        }
        drop(guard);
        drop(ours);
        other.join().unwrap();
        assert_eq!(drops.count(), 1);
    }
}

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn dropped_domains_leave_no_memory_behind() {
    isolated(|| {
        let use_a_domain = || {
            let cell = Atomic::new_in(0, &Domain::new());
            let guards: Vec<_> = (0..300).map(|next| cell.swap(next)).collect();
            drop(guards);
            cell
        };
        // The watchdog's thread may still be starting.
        const SLACK: isize = 2048;
        let before = heap::live_bytes();
        (0..100).for_each(|_| drop(use_a_domain()));
        assert!(heap::live_bytes() - before < SLACK);

        // This thread keeps only its latest few records of domains that others drop.
        for _ in 0..300 {
            let cell = use_a_domain();
            thread::spawn(|| drop(cell)).join().unwrap();
        }
        assert!(heap::live_bytes() - before < 200_000);
    });
}

/// Retires its successor when it is dropped.
struct Domino {
    domain: &'static Domain,
    left: usize,
    drops: Drops,
    _token: Token,
}

const DOMINOES: usize = scaled(100_000);

fn retire_domino(domain: &'static Domain, left: usize, drops: &Drops) {
    let (drops, _token) = (drops.clone(), drops.token());
    retire(
        domain,
        Domino {
            domain,
            left,
            drops,
            _token,
        },
    );
}

impl Drop for Domino {
    fn drop(&mut self) {
        if self.left > 1 {
            retire_domino(self.domain, self.left - 1, &self.drops);
        }
        assert_ne!(self.left, DOMINOES / 2, "this destructor panics on purpose");
    }
}

#[test]
fn destructors_may_retire_and_panic() {
    static DOMAINS: LazyLock<[Domain; 2]> =
        LazyLock::new(|| [Domain::new(), Domain::builder().threshold(1).build()]);
    let _watchdog = watchdog();
    let topple = || {
        for domain in &*DOMAINS {
            let drops = Drops::default();
            let outcome = catch_unwind(|| {
                retire_domino(domain, DOMINOES, &drops);
                domain.reclaim()
            });
            assert!(outcome.is_err());
            assert_eq!(drops.count(), DOMINOES);
            retire(domain, drops.token());
            domain.reclaim();
            assert_eq!(drops.count(), DOMINOES + 1);
        }
    };
    let small_stack = thread::Builder::new().stack_size(256 << 10);
    small_stack.spawn(topple).unwrap().join().unwrap();
}

#[test]
fn panics_while_a_domain_drops_cost_no_object_its_destructor() {
    let (domain, drops) = (Domain::new(), Drops::default());
    for _ in 0..3 {
        retire(&domain, (on_drop(|| panic!("on purpose")), drops.token()));
    }
    assert!(catch_unwind(|| drop(domain)).is_err());
    assert_eq!(drops.count(), 3);
}

#[test]
fn reclaim_inside_a_deleter_does_nothing() {
    let (domain, drops) = (Domain::new(), Drops::default());
    let (inner, token) = (domain.clone(), drops.token());
    let deleter = move || {
        retire(&inner, token);
        assert_eq!(inner.reclaim(), 0);
    };
    retire(&domain, on_drop(deleter));
    assert_eq!((domain.reclaim(), drops.count()), (2, 1));
}

#[test]
fn a_panic_whose_payload_panics_too_does_not_end_scanning() {
    let (domain, drops) = (Domain::new(), Drops::default());
    retire(&domain, on_drop(|| panic!("on purpose")));
    retire(&domain, on_drop(|| panic_any(on_drop(|| panic!("again")))));
    retire(&domain, drops.token());
    assert!(catch_unwind(|| domain.reclaim()).is_err());
    retire(&domain, drops.token());
    assert_eq!((domain.reclaim(), drops.count()), (1, 2));
}
