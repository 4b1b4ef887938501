use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{mem, thread};

use hazq::hazard::{Atomic, Domain};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{eager_domains, scaled};
use common::{Drops, heap, watchdog};

#[test]
fn a_guard_keeps_its_value_and_no_other() {
    let (domain, drops) = (Domain::new(), Drops::default());
    let cell = Atomic::new_in((0, drops.token()), &domain);
    let first = cell.load();
    cell.store((1, drops.token()));
    cell.store((2, drops.token()));
    let third = cell.swap((3, drops.token()));
    assert_eq!((drops.count(), domain.reclaim()), (1, 0));
    assert_eq!((first.0, third.0, cell.load().0), (0, 2, 3));
    drop((first, third));
    assert_eq!((drops.count(), domain.reclaim()), (3, 0));
}

#[test]
fn a_lost_exchange_hands_back_only_the_rejected_value() {
    let (domain, drops) = (Domain::new(), Drops::default());
    let cell = Atomic::new_in(("first", drops.token()), &domain);
    let stale = cell.load();
    cell.store(("winner", drops.token()));
    let rejected = cell
        .compare_exchange(&stale, ("loser", drops.token()))
        .unwrap_err();
    domain.reclaim();
    assert_eq!(
        (rejected.0, cell.load().0, drops.count()),
        ("loser", "winner", 0)
    );
}

#[test]
fn a_guard_from_another_domain_never_matches_or_dangles() {
    let domains = [Domain::new(), Domain::new()];
    let [ours, theirs] = domains
        .each_ref()
        .map(|it| Atomic::new_in(String::from("same"), it));
    let foreign = theirs.load();
    assert_eq!(
        ours.compare_exchange(&foreign, "new".into()),
        Err("new".into())
    );
    theirs.store("later".into());
    assert_eq!(domains.each_ref().map(Domain::reclaim), [0, 0]);
    assert_eq!(*foreign, "same");
}

#[test]
fn zero_sized_values_are_told_apart() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Unit;
    impl Drop for Unit {
        fn drop(&mut self) {
            DROPS.fetch_add(1, SeqCst);
        }
    }
    let cell = Atomic::new_in(Unit, &Domain::new());
    let stale = cell.load();
    (0..10).for_each(|_| cell.store(Unit));
    assert_eq!((DROPS.load(SeqCst), cell.domain().reclaim()), (9, 0));
    assert!(cell.compare_exchange(&stale, Unit).is_err());
}

#[test]
fn values_of_any_size_and_alignment_are_kept_whole() {
    fn check<Align: Send + Sync + 'static, const SIZE: usize>() {
        let value = |fill| ([fill; SIZE], [] as [Align; 0]);
        let cell = Atomic::new_in(value(0u8), &Domain::builder().threshold(2).build());
        for fill in 1..10 {
            let old = cell.swap(value(fill));
            assert!((&raw const *old).is_aligned());
            assert_eq!((old.0, cell.load().0), ([fill - 1; SIZE], [fill; SIZE]));
        }
    }
    #[repr(align(256))]
    struct Wide;
    check::<u8, 1>();
    check::<u8, 17>();
    check::<u128, 128>();
    check::<u8, 129>();
    check::<Wide, 0>();
    check::<Wide, 300>();
}

#[test]
fn a_forgotten_guard_leaks_until_the_cell_goes() {
    let (domain, drops) = (Domain::new(), Drops::default());
    let cell = Atomic::new_in(drops.token(), &domain);
    mem::forget(cell.load());
    cell.store(drops.token());
    assert_eq!(domain.reclaim(), 0);
    drop(cell);
    assert_eq!(drops.count(), 2);
}

#[test]
fn an_unshared_cell_lends_and_gives_up_its_value() {
    let mut cell = Atomic::from(vec![1]);
    cell.get_mut().push(2);
    assert_eq!(format!("{cell:?}"), "Atomic([1, 2])");
    assert_eq!(cell.into_inner(), [1, 2]);
}

#[test]
fn the_global_domain_works_from_statics() {
    static DOMAIN: &Domain = Domain::global();
    static CELL: LazyLock<Atomic<u8>> = LazyLock::new(|| Atomic::new_in(1, DOMAIN));
    assert_eq!((*CELL.swap(2), *CELL.load()), (1, 2));
}

#[test]
fn a_warm_cell_of_small_values_never_calls_the_allocator() {
    let cell = Atomic::new_in(0, &Domain::new());
    let churn = || (0..1000).for_each(|_| cell.store(*cell.load() + 1));
    churn();
    let calls = heap::calls_during(churn);
    assert!(calls == 0 || cfg!(hazq_no_pool), "{calls} calls");
}

/// More slots mean that scans come less often, and free more at once.
#[test]
#[cfg_attr(hazq_no_pool, ignore = "needs the spare blocks")]
fn a_warm_cell_in_a_domain_of_many_slots_does_not_either() {
    let cell = Atomic::new_in(0, &Domain::new());
    let _slots = [(); 1000].map(|()| cell.domain().hazard());
    let store = || (0..10_000).for_each(|value| cell.store(value));
    store();
    assert_eq!(heap::calls_during(store), 0);
}

#[test]
fn racing_updates_are_never_lost_and_readers_see_whole_values() {
    const UPDATES: usize = scaled(20_000);
    let _watchdog = watchdog();
    for domain in eager_domains() {
        let cell = Atomic::new_in(vec![0; 8], &domain);
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for _ in 0..UPDATES {
                        let old = cell.update(|old| vec![old[0] + 1; 8]);
                        let now = cell.load();
                        assert!(now[0] > old[0]);
                        assert!(now.iter().all(|&it| it == now[0]));
                    }
                });
            }
        });
        assert_eq!(*cell.load(), [3 * UPDATES; 8]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// After each write or reclaim, exactly the current value and the guarded ones are alive.
    #[test]
    #[cfg_attr(miri, ignore = "slow")]
    fn writes_and_reclaims_leave_exactly_what_is_in_use(
        threshold in 0..20usize,
        steps in prop::collection::vec((0..6, any::<prop::sample::Index>()), 0..200),
    ) {
        let (domain, drops) = (Domain::builder().threshold(threshold).build(), Drops::default());
        let cell = Atomic::new_in((0, drops.token()), &domain);
        let (mut version, mut guards) = (0, Vec::new());
        for (step, index) in steps {
            match step {
                0 | 1 => guards.push((version, cell.load())),
                2 => cell.store((version + 1, drops.token())),
                3 => guards.push((version, cell.swap((version + 1, drops.token())))),
                4 if !guards.is_empty() => drop(guards.swap_remove(index.index(guards.len()))),
                _ => _ = domain.reclaim(),
            }
            version += usize::from(matches!(step, 2 | 3));
            if matches!(step, 2 | 3 | 5) {
                let mut alive: Vec<_> = guards.iter().map(|it| it.0).chain([version]).collect();
                alive.sort_unstable();
                alive.dedup();
                prop_assert_eq!(drops.count(), version + 1 - alive.len());
            }
            prop_assert!(guards.iter().all(|(version, guard)| guard.0 == *version));
            let stats = domain.stats();
            prop_assert!(stats.pending <= threshold.max(2 * stats.slots));
        }
    }
}
