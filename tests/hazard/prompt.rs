//! When a cell drops the values that have a destructor.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, mpsc};
use std::thread;

use hazq::hazard::{Atomic, Domain, Guard};

use crate::{eager_domains, on_drop, replace_read, run_and_exit, scaled};
use common::{Drops, Token, heap, isolated, watchdog};

type Action = Box<dyn FnOnce() + Send + Sync>;

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn a_cell_of_large_values_holds_one_and_then_none() {
    const MIB: isize = 1 << 20;
    isolated(|| {
        let before = heap::live_bytes();
        let cell = Atomic::new(vec![0u8; MIB as usize]);
        for fill in 0..100 {
            cell.store(vec![fill; MIB as usize]);
            assert_eq!((heap::live_bytes() - before) / MIB, 1);
        }
        drop(cell);
        assert!(heap::live_bytes() - before < 4096);
    });
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn each_file_is_closed_as_it_is_replaced() {
    isolated(|| {
        crate::with_prepared_threads(150, || {
            let limit = libc::rlimit {
                rlim_cur: 32,
                rlim_max: 32,
            };
            // SAFETY: the call only reads `limit`.
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
            let open = || std::fs::File::open("/dev/null").unwrap();
            let cell = Atomic::new(open());
            (0..2000).for_each(|_| cell.store(open()));
        });
    });
}

#[test]
fn a_guarded_value_goes_at_the_first_write_after_its_guard() {
    let writes: [fn(&Atomic<Token>, Token); 4] = [
        Atomic::store,
        |cell, new| drop(GUARDED_WRITES[0](cell, new)),
        |cell, new| drop(GUARDED_WRITES[1](cell, new)),
        |cell, new| drop(GUARDED_WRITES[2](cell, new)),
    ];
    for domain in eager_domains() {
        for write in writes {
            let (watched, others) = (Drops::default(), Drops::default());
            let cell = Atomic::new_in(watched.token(), &domain);
            let guards = [cell.load(), cell.load()];
            for guard in guards {
                (0..3).for_each(|_| write(&cell, others.token()));
                drop(guard);
                drop(cell.load());
                assert_eq!(watched.count(), 0, "a reader ran the destructor");
            }
            write(&cell, others.token());
            assert_eq!(watched.count(), 1);
        }
    }
}

type GuardedWrite = fn(&Atomic<Token>, Token) -> Guard<'_, Token>;

/// The writes that leave their caller with a guard of the old value.
const GUARDED_WRITES: [GuardedWrite; 3] = [
    Atomic::swap,
    |cell, new| {
        let seen = cell.load();
        cell.compare_exchange(&seen, new).unwrap();
        seen
    },
    |cell, new| {
        let mut new = Some(new);
        cell.update(|_| new.take().unwrap())
    },
];

#[test]
fn an_old_value_goes_with_its_writers_guard() {
    for (domain, write) in eager_domains()
        .iter()
        .flat_map(|it| GUARDED_WRITES.map(|w| (it, w)))
    {
        let drops = Drops::default();
        let cell = Atomic::new_in(drops.token(), domain);
        let [first, second] = [(); 2].map(|()| write(&cell, drops.token()));
        assert_eq!(drops.count(), 0);
        drop(second);
        assert_eq!(drops.count(), 1);
        drop(first);
        assert_eq!((drops.count(), domain.stats().pending), (2, 0));
    }
}

#[test]
fn a_writers_guard_drops_nothing_that_a_reader_has_nor_when_offloaded() {
    for write in GUARDED_WRITES {
        let (domain, drops) = (Domain::new(), Drops::default());
        let cell = Atomic::new_in(drops.token(), &domain);
        let reader = cell.load();
        drop(write(&cell, drops.token()));
        drop(reader);
        assert_eq!((drops.count(), domain.reclaim()), (0, 1));

        let before_offload = write(&cell, drops.token());
        let _offload = domain.offload();
        drop((before_offload, write(&cell, drops.token())));
        assert_eq!((drops.count(), domain.reclaim()), (1, 2));
    }
}

#[test]
fn a_guard_whose_exchange_failed_stays_a_readers() {
    let drops = Drops::default();
    let cell = Atomic::new_in(drops.token(), &Domain::new());
    let stale = cell.load();
    cell.store(drops.token());
    let _refused = cell.compare_exchange(&stale, drops.token()).unwrap_err();
    drop(stale);
    assert_eq!(drops.count(), 0);
}

#[test]
fn old_values_go_with_their_cell() {
    let ends: [fn(Atomic<Token>); 2] = [drop, |cell| drop(cell.into_inner())];
    for end in ends {
        let drops = Drops::default();
        let cell = Atomic::new(drops.token());
        drop([(); 100].map(|()| replace_read(&cell, drops.token())));
        run_and_exit(|| {
            let _offload = cell.domain().offload();
            (0..100).for_each(|_| cell.store(drops.token()));
        });
        assert_eq!(drops.count(), 0);
        end(cell);
        assert_eq!(drops.count(), 201);
    }
}

#[test]
fn an_offloaded_thread_leaves_its_old_values_to_others_until_the_hard_cap() {
    let (domain, drops) = (Domain::builder().hard_cap(300).build(), Drops::default());
    let cell = Atomic::new_in(drops.token(), &domain);
    let store = |count| (0..count).for_each(|_| cell.store(drops.token()));
    let _offload = domain.offload();

    store(299);
    let stats = domain.stats();
    assert_eq!((drops.count(), stats.pending, stats.scans), (0, 299, 0));
    run_and_exit(|| assert_eq!(domain.reclaim(), 299));
    store(299);
    assert_eq!(drops.count(), 299);
    run_and_exit(|| store(1));
    assert_eq!(drops.count(), 599);
    store(300);
    assert_eq!((drops.count(), domain.stats().pending), (899, 0));
}

#[test]
fn a_reclaim_that_stalls_in_one_destructor_holds_back_no_other_value() {
    let _watchdog = watchdog();
    let (domain, drops) = (Domain::new(), Drops::default());
    let (stalled, has_stalled) = mpsc::channel();
    let gate = Arc::new(std::sync::Mutex::new(()));
    let (closed, theirs) = (gate.lock(), Arc::clone(&gate));
    let stall: Action = Box::new(move || {
        stalled.send(()).unwrap();
        drop(theirs.lock());
    });
    let cell = Atomic::new_in((Some(on_drop(stall)), drops.token()), &domain);
    drop([(); 10].map(|()| replace_read(&cell, (None, drops.token()))));
    thread::scope(|scope| {
        scope.spawn(|| domain.reclaim());
        has_stalled.recv().unwrap();
        drop(cell);
        let dropped = drops.count();
        drop(closed);
        assert_eq!(dropped, 10);
    });
}

#[test]
fn a_panicking_destructor_costs_no_other_value_its_turn() {
    let drops = Drops::default();
    let value = |panics: bool| {
        let check = on_drop(move || assert!(!panics, "on purpose"));
        (check, drops.token())
    };
    let cell = Atomic::new_in(value(true), &Domain::new());
    drop([(); 3].map(|()| replace_read(&cell, value(true))));
    assert!(catch_unwind(|| cell.store(value(false))).is_err());
    assert_eq!(drops.count(), 4);

    drop([(); 3].map(|()| replace_read(&cell, value(true))));
    assert!(catch_unwind(|| drop(cell)).is_err());
    assert_eq!(drops.count(), 8);
}

#[test]
fn a_destructor_may_write_to_its_own_cell() {
    type Value = (Option<crate::OnDrop<Action>>, Option<Token>);
    static CELL: LazyLock<Atomic<Value>> =
        LazyLock::new(|| Atomic::new_in((None, None), &Domain::new()));
    let drops = Drops::default();
    let writer = || {
        let token = drops.token();
        let write: Action = Box::new(move || CELL.store((None, Some(token))));
        (Some(on_drop(write)), Some(drops.token()))
    };
    drop([(); 5].map(|()| replace_read(&CELL, writer())));
    (0..2).for_each(|_| CELL.store((None, None)));
    assert_eq!((drops.count(), CELL.domain().stats().pending), (10, 0));
}

#[test]
fn cells_of_different_types_take_turns_with_a_backlog() {
    let (domain, drops) = (Domain::new(), Drops::default());
    for round in 1..=10 {
        let small = Atomic::new_in(drops.token(), &domain);
        replace_read(&small, drops.token());
        assert_eq!(domain.reclaim(), 1);
        drop(small);
        let large = Atomic::new_in(([round; 100], vec![drops.token()]), &domain);
        replace_read(&large, ([0; 100], Vec::new()));
        assert_eq!((domain.reclaim(), drops.count()), (1, 3 * round));
    }
}

/// Writers, readers and a reclaimer race. Afterwards one write must leave nothing behind.
#[test]
fn every_value_is_dropped_once_whoever_races_for_it() {
    const WRITES: usize = scaled(4000);
    let _watchdog = watchdog();
    for domain in eager_domains() {
        let (drops, done) = (Drops::default(), AtomicBool::new(false));
        let value = |n| (vec![n; 4], drops.token());
        let cell = Atomic::new_in(value(0), &domain);
        let write = |offloaded: bool| {
            let _offload = offloaded.then(|| domain.offload());
            let mut guards = Vec::new();
            for n in 0..WRITES {
                guards.push(if n % 2 == 0 {
                    cell.swap(value(n))
                } else {
                    cell.load()
                });
                cell.store(value(n));
                assert!(guards.iter().all(|it| it.0 == [it.0[0]; 4]));
                guards.truncate(guards.len() % 12);
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(SeqCst) {
                    domain.reclaim();
                    thread::yield_now();
                }
            });
            let writers = [false, false, true].map(|it| scope.spawn(move || write(it)));
            let outcomes = writers.map(|writer| writer.join());
            done.store(true, SeqCst);
            assert!(outcomes.iter().all(Result::is_ok));
        });
        cell.store(value(0));
        assert_eq!(drops.count(), 3 * (WRITES + WRITES / 2) + 1);
    }
}
