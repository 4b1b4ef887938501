use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::{ptr, thread};

use hazq::hazard::{AtomicTagged, Tagged};

use crate::scaled;
use common::watchdog;

#[test]
fn a_static_can_start_with_a_real_pointer() {
    static TARGET: u32 = 7;
    static HEAD: AtomicTagged<u32> =
        AtomicTagged::new(Tagged::new((&raw const TARGET).cast_mut(), 3));
    let head = HEAD.load(Relaxed);
    // SAFETY: it points to a static.
    assert_eq!((unsafe { *head.ptr }, head.tag), (7, 3));
}

#[test]
fn both_halves_must_match() {
    let current = Tagged::<u8>::new(ptr::dangling_mut(), 5);
    let atomic = AtomicTagged::new(current);
    let exchange = |expected| atomic.compare_exchange(expected, Tagged::null(), SeqCst, SeqCst);
    assert_eq!(exchange(Tagged::new(current.ptr, 4)), Err(current));
    assert_eq!(exchange(Tagged::new(ptr::null_mut(), 5)), Err(current));
    assert_eq!(exchange(current), Ok(current));
    assert_eq!(atomic.load(SeqCst), Tagged::null());
}

#[test]
fn the_tag_is_as_wide_as_a_pointer_and_wraps() {
    let atomic = AtomicTagged::<u8>::default();
    let highest = Tagged::new(ptr::null_mut(), u64::MAX);
    atomic.store(highest, Release);
    let loaded = atomic.load(Acquire);
    assert_eq!((loaded, loaded.tag), (highest, usize::MAX as u64));
    assert_eq!(loaded.successor(loaded.ptr), Tagged::null());
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[cfg_attr(miri, ignore = "Miri does not detect the processor's features")]
fn it_is_lock_free_here() {
    assert!(AtomicTagged::<u8>::is_lock_free());
}

#[test]
fn racing_threads_never_see_half_a_change() {
    const STEPS: usize = scaled(200_000);
    let _watchdog = watchdog();
    let atomic = AtomicTagged::<u8>::default();
    let step = || loop {
        let seen = atomic.load(Acquire);
        assert_eq!(seen.ptr.addr() as u64, seen.tag);
        let next = seen.successor(seen.ptr.wrapping_add(1));
        if atomic.compare_exchange(seen, next, AcqRel, Acquire).is_ok() {
            break;
        }
    };
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..STEPS).for_each(|_| step()));
        }
    });
    assert_eq!(atomic.load(Relaxed).tag, 3 * STEPS as u64);
}
