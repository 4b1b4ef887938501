use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use hazq::hazard::{Atomic, Domain, Reclaimer};

use crate::{on_drop, retire};
use common::{Drops, heap, watchdog};

const OFTEN: Duration = Duration::from_millis(1);

/// Retires an object, and returns what `probe` finds on the thread that frees it.
fn probe_reclaimer<R: Send + 'static>(domain: &Domain, probe: fn() -> R) -> R {
    let (found, result) = mpsc::channel();
    retire(domain, on_drop(move || found.send(probe()).unwrap()));
    result.recv().unwrap()
}

#[test]
fn garbage_below_the_threshold_does_not_linger() {
    let _watchdog = watchdog();
    let domain = Domain::new();
    let _reclaimer = Reclaimer::start(&domain).unwrap();
    assert_eq!(
        probe_reclaimer(&domain, thread::current).name(),
        Some("hazq-reclaimer")
    );
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn the_reclaimer_has_a_low_priority_and_its_starter_does_not() {
    // SAFETY: the call takes no pointer.
    let nice = || unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
    let _watchdog = watchdog();
    let (domain, before) = (Domain::new(), nice());
    let _reclaimer = Reclaimer::with_period(&domain, OFTEN).unwrap();
    assert_eq!((probe_reclaimer(&domain, nice), nice()), (19, before));
}

#[test]
fn the_reclaimer_outlives_a_panicking_deleter() {
    let _watchdog = watchdog();
    let (domain, drops) = (Domain::new(), Drops::default());
    let _reclaimer = Reclaimer::with_period(&domain, OFTEN).unwrap();
    retire(&domain, (on_drop(|| panic!("on purpose")), drops.token()));
    // Only the second probe is sure to be in a later scan.
    (0..2).for_each(|_| probe_reclaimer(&domain, || ()));
    assert_eq!(drops.count(), 1);
}

#[test]
fn dropping_the_reclaimer_is_prompt_and_reclaims() {
    let _watchdog = watchdog();
    let (domain, drops) = (Domain::new(), Drops::default());
    let reclaimer = Reclaimer::with_period(&domain, Duration::MAX).unwrap();
    retire(&domain, drops.token());
    drop(reclaimer);
    assert_eq!((drops.count(), domain.stats().threads), (1, 1));
}

#[test]
fn a_reclaimer_may_be_dropped_by_its_own_deleter() {
    let _watchdog = watchdog();
    let domain = Domain::new();
    let (done, is_done) = mpsc::channel();
    let reclaimer = Reclaimer::with_period(&domain, OFTEN).unwrap();
    let deleter = move || {
        drop(reclaimer);
        done.send(()).unwrap();
    };
    retire(&domain, on_drop(deleter));
    is_done.recv().unwrap();
}

#[test]
#[cfg(all(target_os = "linux", not(miri)))]
fn a_forked_child_may_drop_its_parents_reclaimer() {
    common::isolated(|| {
        let domain = Domain::new();
        let mut reclaimer = Some(Reclaimer::with_period(&domain, OFTEN).unwrap());
        common::in_forked_child(|| drop(reclaimer.take()));
        let name = probe_reclaimer(&domain, thread::current);
        assert_eq!(name.name(), Some("hazq-reclaimer"));
    });
}

#[test]
fn a_period_of_zero_is_refused() {
    let error = Reclaimer::with_period(Domain::global(), Duration::ZERO).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
}

#[test]
fn an_offloaded_thread_scans_only_at_the_hard_cap() {
    let domain = Domain::builder().hard_cap(300).build();
    let retire_some = |count| (0..count).for_each(|_| retire(&domain, ()));
    let offload = domain.offload();
    assert_eq!(heap::calls_during(|| retire_some(299)), 0);
    assert_eq!(domain.stats().scans, 0);
    retire_some(1);
    assert_eq!((domain.stats().scans, domain.stats().pending), (1, 0));

    drop(offload);
    retire_some(128);
    assert_eq!(domain.stats().scans, 2);
}

#[test]
fn an_offloaded_thread_never_scans_while_another_keeps_up() {
    let domain = Domain::builder().hard_cap(300).build();
    let _offload = domain.offload();
    for _ in 0..10 {
        assert_eq!(
            heap::calls_during(|| (0..250).for_each(|_| retire(&domain, ()))),
            0
        );
        let freed = thread::scope(|scope| scope.spawn(|| domain.reclaim()).join().unwrap());
        assert_eq!(freed, 250);
    }
}

#[test]
fn the_reclaimer_drops_an_offloaded_threads_old_values() {
    let _watchdog = watchdog();
    let domain = Domain::new();
    let _reclaimer = Reclaimer::with_period(&domain, OFTEN).unwrap();
    let _offload = domain.offload();
    let (found, result) = mpsc::channel();
    let probe = on_drop(move || found.send(thread::current()).unwrap());
    let cell = Atomic::new_in(Some(probe), &domain);
    cell.store(None);
    assert_eq!(result.recv().unwrap().name(), Some("hazq-reclaimer"));
}

#[test]
fn the_hard_cap_counts_bytes_too() {
    let domain = Domain::builder().threshold_bytes(100).build();
    let _offload = domain.offload();
    (0..63).for_each(|_| retire(&domain, [0u8; 100]));
    assert_eq!(domain.stats().pending, 63);
    retire(&domain, [0u8; 100]);
    assert_eq!(domain.stats().pending, 0);
}

#[test]
fn a_leaked_offload_ends_with_its_thread() {
    let domain = Domain::builder().threshold(1).build();
    thread::scope(|scope| {
        scope
            .spawn(|| std::mem::forget(domain.offload()))
            .join()
            .unwrap()
    });
    retire(&domain, ());
    assert_eq!((domain.stats().records, domain.stats().pending), (1, 0));
}
