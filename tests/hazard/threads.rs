use std::any::Any;
use std::cell::RefCell;
use std::sync::{LazyLock, mpsc};
use std::thread;

use hazq::hazard::{Atomic, Domain};

use crate::{
    on_drop, replace_read, retire, run_and_exit, scaled, with_prepared_threads, with_threads,
};
use common::{Drops, heap, isolated, watchdog};

/// Keeps `value` in a thread-local until the thread exits.
fn keep_until_exit(value: impl Any) {
    thread_local!(static KEPT: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) });
    KEPT.with_borrow_mut(|kept| kept.push(Box::new(value)));
}

#[test]
fn reclaim_reaches_idle_and_exited_threads() {
    let _watchdog = watchdog();
    let (domain, drops) = (Domain::new(), Drops::default());
    let retire_three = || (0..3).for_each(|_| retire(&domain, drops.token()));
    let (idle, is_idle) = mpsc::channel();
    thread::scope(|scope| {
        let (_finish, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            retire_three();
            idle.send(()).unwrap();
            finished.recv().unwrap_err();
        });
        is_idle.recv().unwrap();
        run_and_exit(retire_three);
        let stats = domain.stats();
        assert_eq!((stats.threads, stats.records, stats.pending), (1, 2, 6));
        assert_eq!((domain.reclaim(), drops.count()), (6, 6));
    });
}

#[test]
fn an_ordinary_scan_frees_what_exited_threads_left() {
    let (domain, drops) = (Domain::builder().threshold(4).build(), Drops::default());
    retire(&domain, ());
    run_and_exit(|| retire(&domain, drops.token()));
    (0..3).for_each(|_| retire(&domain, ()));
    assert_eq!(drops.count(), 1);
}

#[test]
fn short_lived_threads_reuse_records() {
    const AT_ONCE: usize = 4;
    let _watchdog = watchdog();
    let domain = Domain::new();
    let cell = Atomic::new_in(0, &domain);
    for _ in 0..scaled(10_000) / AT_ONCE {
        thread::scope(|scope| {
            let threads = [(); AT_ONCE].map(|()| scope.spawn(|| drop(cell.update(|n| n + 1))));
            threads.into_iter().for_each(|it| it.join().unwrap());
        });
    }
    // A scan's work is its slots. A search can miss a record that is freed behind it.
    let stats = domain.stats();
    assert!(
        stats.records <= 2 * AT_ONCE && stats.slots <= 100,
        "{stats:?}"
    );
    assert!(stats.pending <= 128 * stats.records, "{stats:?}");
    assert_eq!((stats.threads, *cell.load()), (0, scaled(10_000)));
}

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn the_bound_follows_the_threads_that_are_left() {
    isolated(|| {
        let (domain, cell) = (Domain::global(), Atomic::new(0));
        let store = |count| (0..count).for_each(|value| cell.store(value));
        with_prepared_threads(1000, || {
            // Scans are far apart now, and the last of them has seen 8,000 slots.
            store(10_000);
            assert!(domain.stats().pending > 1000);
        });
        store(128);
        for _ in 0..1000 {
            let stats = domain.stats();
            assert!(stats.pending <= 128, "{stats:?}");
            assert_eq!((stats.threads, stats.slots), (1, 8));
            store(1);
        }
    });
}

#[test]
fn what_a_crowd_left_goes_at_the_next_retirement() {
    let _watchdog = watchdog();
    let (domain, drops) = (Domain::new(), Drops::default());
    let leave_garbage = || (0..100).for_each(|_| retire(&domain, drops.token()));
    with_threads(40, leave_garbage, || ());
    assert_eq!(domain.stats().pending, 4000);
    retire(&domain, ());
    assert_eq!((drops.count(), domain.stats().pending), (4000, 0));
}

#[test]
fn slots_that_are_no_longer_held_do_not_raise_the_bound() {
    let cell = Atomic::new_in(0, &Domain::new());
    let guards: Vec<_> = (0..scaled(5000)).map(|next| cell.swap(next)).collect();
    drop(guards);
    (0..128).for_each(|value| cell.store(value));
    for value in 0..1000 {
        assert!(cell.domain().stats().pending <= 128);
        cell.store(value);
    }
}

#[test]
fn a_forgotten_guard_protects_after_its_thread_has_gone() {
    let (domain, drops) = (Domain::new(), Drops::default());
    let cell = Atomic::new_in(drops.token(), &domain);
    domain.reclaim();
    run_and_exit(|| std::mem::forget(cell.load()));
    cell.store(drops.token());
    assert_eq!((domain.reclaim(), domain.stats().threads), (0, 1));
}

/// By then the destructors of Rust's thread-locals have run, and a new one never would.
#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn a_first_use_in_a_pthread_keys_destructor_leaks_nothing() {
    static CELL: LazyLock<Atomic<String>> = LazyLock::new(Atomic::default);
    extern "C" fn use_the_domain(_: *mut libc::c_void) {
        hazq::prepare_thread();
        let longer = format!("{}.", CELL.load());
        CELL.store(longer);
        Atomic::new_in(0, &Domain::new()).store(1);
    }
    isolated(|| {
        // Keys' destructors run in order, so one of these is before the domain's and one after.
        let keys = [(); 2].map(|()| {
            let mut key = 0;
            // SAFETY: the call writes only `key`.
            let status = unsafe { libc::pthread_key_create(&mut key, Some(use_the_domain)) };
            assert_eq!(status, 0);
            drop(CELL.load());
            key
        });
        // SAFETY: the key exists, and its destructor does not follow the value.
        let set = |key| _ = unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        let rounds = |count: usize| (0..count).for_each(|n| run_and_exit(|| set(keys[n % 2])));
        rounds(10);
        let before = heap::live_bytes();
        rounds(200);
        assert!(heap::live_bytes() - before < 1000);
        let stats = Domain::global().stats();
        assert_eq!(
            (CELL.load().len(), stats.threads, stats.records),
            (210, 1, 2)
        );
    });
}

#[test]
fn a_thread_that_only_reads_allocates_little_and_once() {
    let cell = Atomic::new_in(0, &Domain::new());
    run_and_exit(|| {
        assert!(heap::calls_during(|| drop(cell.load())) <= 4);
        let _long_lived = [(); 32].map(|()| cell.domain().hazard());
        assert_eq!(
            heap::calls_during(|| (0..1000).for_each(|_| drop(cell.load()))),
            0
        );
    });
}

/// Thread-locals end in order of first use, or in its reverse, so both orders are tried.
#[test]
#[cfg_attr(windows, ignore = "no thread can start during such a destructor")]
fn a_guard_in_a_thread_local_protects_to_the_end() {
    static CELL: LazyLock<Atomic<String>> =
        LazyLock::new(|| Atomic::new_in("kept".into(), &Domain::new()));
    let _watchdog = watchdog();
    for ours_first in [true, false] {
        run_and_exit(|| {
            if ours_first {
                keep_until_exit(());
            }
            let guard = replace_read(&CELL, "kept".into());
            keep_until_exit(on_drop(move || {
                // The record may have been handed on by now, and its next owner takes many slots.
                run_and_exit(|| drop([(); 20].map(|()| CELL.load())));
                assert_eq!((CELL.domain().reclaim(), guard.as_str()), (0, "kept"));
            }));
        });
        assert_eq!(
            (CELL.domain().reclaim(), CELL.domain().stats().threads),
            (1, 1)
        );
    }
}

#[test]
#[cfg_attr(miri, ignore = "starts a process")]
fn everything_works_in_a_thread_local_destructor_and_leaks_nothing() {
    isolated(|| {
        let drops = Drops::default();
        let round = |ours_first: bool| {
            let drops = drops.clone();
            run_and_exit(move || {
                if !ours_first {
                    Atomic::new(0).store(1);
                }
                keep_until_exit(on_drop(move || {
                    for domain in [Domain::global(), &Domain::builder().threshold(1).build()] {
                        let _offload = domain.offload();
                        let cell = Atomic::new_in(drops.token(), domain);
                        drop([(); 10].map(|()| cell.swap(drops.token())));
                    }
                }));
                Atomic::new(0).store(1);
            });
            Domain::global().reclaim();
        };
        let rounds = |count: usize| (0..count).for_each(|n| round(n % 2 == 0));
        rounds(100);
        let before = heap::live_bytes();
        rounds(200);
        assert!(heap::live_bytes() - before < 1000);
        assert_eq!(
            (drops.count(), Domain::global().stats().threads),
            (300 * 22, 1)
        );
    });
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "relies on the linker")]
fn the_global_domain_works_before_main() {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    static SEEN: AtomicU8 = AtomicU8::new(0);
    extern "C" fn early() {
        // Not in the processes of isolated tests, which count the global domain's threads.
        if std::env::var_os("HAZQ_ISOLATED_TEST").is_none() {
            SEEN.store(*Atomic::new(7).swap(8), Relaxed);
        }
    }
    #[used]
    #[unsafe(link_section = ".init_array")]
    static CONSTRUCTOR: extern "C" fn() = early;
    assert_eq!(SEEN.load(Relaxed), 7);
}
