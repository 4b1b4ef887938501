//! Grants and hazard slots alone. In a whole queue, nearby fences hide these orderings from loom.

use std::ptr::{self, NonNull};
use std::rc::Rc;

use super::HazardSlot;
use super::grants::Grants;
use super::thread_cache::{CachedCursor, ThreadCache};
use crate::models::{Depth, assert_outcomes};
use crate::sync::{UnsafeCell, thread};

fn new_entry() -> &'static CachedCursor {
    &Box::leak(Box::<ThreadCache>::default()).entries[0]
}

/// A thread reads its node and leaves. One that takes its grant over may then reuse the node.
#[test]
fn a_takeover_comes_after_the_last_read() {
    assert_outcomes(Depth::Exhaustive, [false, true], || {
        let shared = Rc::new((Grants::new(1), UnsafeCell::new(())));
        let (leaver, taker, theirs) = (new_entry(), new_entry(), Rc::clone(&shared));
        // SAFETY: each entry is used by one thread at a time.
        unsafe { shared.0.grant(leaver) };
        let other = thread::spawn(move || {
            let (grants, node) = &*theirs;
            // SAFETY: as above.
            unsafe { grants.grant(taker) };
            let took_over = taker.is_granted_by(ptr::from_ref(&**grants).addr());
            took_over.then(|| node.with_mut(|_| ())).is_some()
        });
        shared.1.with(|_| ());
        // SAFETY: as above.
        unsafe { leaver.assign(CachedCursor::VACANT) };
        other.join().unwrap()
    });
}

#[test]
fn a_scan_sees_a_granted_entry_built() {
    assert_outcomes(Depth::Exhaustive, [0, 1], || {
        let grants = Rc::new(Grants::new(1));
        let theirs = Rc::clone(&grants);
        // SAFETY: the entry is new.
        let other = thread::spawn(move || unsafe { theirs.grant(new_entry()) });
        let mut idle = 0;
        grants.for_each_hazard(|hazard| idle += usize::from(hazard.protects(&[]).is_none()));
        other.join().unwrap();
        idle
    });
}

/// A call can hold the cursor, read the node and go, between a scan's load and its revocation.
#[test]
fn a_revocation_comes_after_the_last_read() {
    assert_outcomes(Depth::Exhaustive, [false, true], || {
        let node = NonNull::dangling();
        let shared = Rc::new((HazardSlot::new(), UnsafeCell::new(())));
        shared.0.release(node.addr().get());
        let theirs = Rc::clone(&shared);
        let other = thread::spawn(move || {
            if theirs.0.try_hold_at(node.addr().get()).is_ok() {
                theirs.1.with(|_| ());
                theirs.0.release(node.addr().get());
            }
        });
        let is_free = shared.0.protects(&[node]).is_none();
        is_free.then(|| shared.1.with_mut(|_| ()));
        other.join().unwrap();
        is_free
    });
}
