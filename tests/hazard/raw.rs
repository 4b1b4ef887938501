use std::ptr;
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use hazq::hazard::{Atomic, AtomicTagged, Domain, Tagged};

use crate::{eager_domains, scaled};
use common::{Drops, heap, watchdog};

fn boxed<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

#[test]
fn protection_lasts_until_the_hazard_moves_resets_or_drops() {
    for domain in eager_domains() {
        let objects = [1, 2, 3].map(boxed);
        let mut hazard = domain.hazard();
        let retire_and_reclaim = |object| {
            // SAFETY: each box is retired once, and only `hazard` uses it.
            unsafe { domain.retire(object) };
            domain.reclaim()
        };

        assert_eq!(hazard.protect(&AtomicPtr::new(objects[0])), objects[0]);
        assert_eq!(retire_and_reclaim(objects[0]), 0);

        let tagged = Tagged::new(objects[1], 9);
        assert_eq!(hazard.protect_tagged(&AtomicTagged::new(tagged)), tagged);
        assert_eq!(retire_and_reclaim(objects[1]), 1);
        hazard.reset();
        assert_eq!(domain.reclaim(), 1);

        hazard.publish(objects[2]);
        assert_eq!(retire_and_reclaim(objects[2]), 0);
        drop(hazard);
        assert_eq!(domain.reclaim(), 1);
    }
}

#[test]
fn no_pointer_value_gives_a_held_slot_away() {
    let _watchdog = watchdog();
    let domain = Domain::new();
    let cell = Atomic::new_in(0, &domain);
    for address in (0..4).chain(usize::MAX - 4..=usize::MAX) {
        let odd = ptr::without_provenance_mut::<u8>(address);
        let mut hazard = domain.hazard();
        assert_eq!(hazard.protect(&AtomicPtr::new(odd)), odd);
        let guards: Vec<_> = (0..20).map(|next| cell.swap(next)).collect();
        drop(hazard);
        assert_eq!(domain.reclaim(), 0);
        drop(guards);
        domain.reclaim();
    }
}

#[test]
fn a_thread_may_hold_any_number_of_hazards() {
    const HAZARDS: usize = scaled(200_000);
    let _watchdog = watchdog();
    let (domain, drops) = (Domain::new(), Drops::default());
    let protect_and_retire = |_| {
        let (mut hazard, object) = (domain.hazard(), boxed(drops.token()));
        hazard.publish(object);
        // SAFETY: the box was never shared.
        unsafe { domain.retire(object) };
        hazard
    };
    let hazards: Vec<_> = (0..HAZARDS).map(protect_and_retire).collect();
    assert_eq!(domain.reclaim(), 0);
    drop(hazards);
    assert_eq!((domain.reclaim(), drops.count()), (HAZARDS, HAZARDS));

    let slots = domain.stats().slots;
    assert!(slots <= 3 * HAZARDS);
    for _ in 0..scaled(20_000) {
        drop([(); 40].map(|()| domain.hazard()));
    }
    assert_eq!(domain.stats().slots, slots);
}

#[test]
fn a_deleter_can_return_memory_to_a_pool_without_allocating() {
    let domain = Domain::new();
    let pool = Arc::new(Mutex::new((0..200).map(Box::new).collect::<Vec<_>>()));
    let cycle = || {
        for _ in 0..1000 {
            let object = Box::into_raw(pool.lock().unwrap().pop().unwrap());
            let pool = Arc::clone(&pool);
            // SAFETY: the box was never shared.
            unsafe {
                domain.retire_with(object, move |it| {
                    pool.lock().unwrap().push(Box::from_raw(it))
                });
            }
        }
        domain.reclaim();
    };
    cycle();
    assert_eq!(heap::calls_during(cycle), 0);
    assert_eq!(
        (pool.lock().unwrap().len(), Arc::strong_count(&pool)),
        (200, 1)
    );
}

#[test]
fn deleters_keep_captures_of_any_size() {
    let (domain, drops) = (Domain::new(), Drops::default());
    let (small, large) = (7u8, (drops.token(), [7u64; 20]));
    // SAFETY: the deleters do not follow the pointer.
    unsafe {
        domain.retire_with(ptr::dangling_mut::<u8>(), move |_| assert_eq!(small, 7));
        domain.retire_with(ptr::dangling_mut::<u8>(), |_| {
            assert_eq!({ large }.1, [7; 20])
        });
        domain.retire_with(ptr::null_mut::<u8>(), |_| panic!("null is ignored"));
    }
    assert_eq!((domain.reclaim(), drops.count()), (2, 1));
}

#[test]
fn many_domains_on_one_thread_stay_apart() {
    let cells: Vec<_> = (0..50).map(|n| Atomic::new_in(n, &Domain::new())).collect();
    let guards: Vec<_> = cells.iter().map(|cell| cell.swap(0)).collect();
    for (n, (cell, guard)) in cells.iter().zip(guards).enumerate() {
        assert_eq!((cell.domain().reclaim(), *guard), (0, n));
        drop(guard);
        assert_eq!(
            (cell.domain().reclaim(), cell.domain().stats().records),
            (1, 1)
        );
    }
}

#[test]
fn readers_never_meet_a_freed_object() {
    let _watchdog = watchdog();
    for domain in eager_domains() {
        let shared = AtomicPtr::new(boxed([true; 4]));
        let poison = |object: *mut [bool; 4]| {
            // SAFETY: it is an unprotected box.
            unsafe {
                object.write_volatile([false; 4]);
                drop(Box::from_raw(object));
            }
        };
        let work = |reclaims: bool| {
            let mut hazard = domain.hazard();
            for _ in 0..scaled(30_000) {
                let seen = hazard.protect(&shared);
                // SAFETY: the swap unlinks the box, and every reader protects in this domain.
                unsafe { domain.retire_with(shared.swap(boxed([true; 4]), SeqCst), poison) };
                if reclaims {
                    domain.reclaim();
                }
                // SAFETY: it is protected.
                assert_eq!(unsafe { seen.read_volatile() }, [true; 4]);
            }
        };
        std::thread::scope(|scope| {
            for reclaims in [false, false, true] {
                scope.spawn(move || work(reclaims));
            }
        });
        poison(shared.into_inner());
    }
}
