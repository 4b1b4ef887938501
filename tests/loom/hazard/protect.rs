//! The raw layer: each way of protecting, against a scan.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::{Canaries, Life, Object, assert_race};
use crate::hazard::{AtomicTagged, Domain, Tagged};
use crate::sync::{AtomicPtr, UnsafeCell};

/// Object 0, linked from a plain and from a tagged pointer.
struct Linked {
    canaries: Arc<Canaries>,
    domain: Domain,
    plain: AtomicPtr<Object>,
    tagged: AtomicTagged<Object>,
}

impl Linked {
    fn new() -> Self {
        let canaries = Canaries::new();
        let object = Box::into_raw(Box::new(canaries.object(0)));
        let domain = Domain::new();
        // Registers this thread. `threads` has the models in which registrations race.
        domain.reclaim();
        Self {
            canaries,
            domain,
            plain: AtomicPtr::new(object),
            tagged: AtomicTagged::new(Tagged::new(object, 0)),
        }
    }

    fn read(&self, protected: *mut Object) -> Option<usize> {
        // SAFETY: this is what the models check.
        unsafe { protected.as_ref() }.map(|object| self.canaries.read(object))
    }

    /// Puts `next` in the object's place, retires it, and returns whether it was freed at once.
    fn replace(&self, next: *mut Object) -> bool {
        let object = self.plain.swap(next, Release);
        self.tagged.store(Tagged::new(next, 1), Release);
        // SAFETY: the box is unlinked.
        unsafe { self.domain.retire(object) };
        self.canaries.life(0) == Life::Dropped
    }

    fn unlink(&self) -> bool {
        self.replace(ptr::null_mut())
    }

    fn replace_with_object_1(&self) -> bool {
        self.replace(Box::into_raw(Box::new(self.canaries.object(1))))
    }
}

impl Drop for Linked {
    fn drop(&mut self) {
        // SAFETY: every thread has been joined.
        unsafe { self.domain.retire(self.plain.load(Relaxed)) };
    }
}

/// A reader may come and go before the scan, or announce and then find the object gone.
fn any_pairing(new: Option<usize>) -> [(Option<usize>, bool); 4] {
    [(Some(0), false), (Some(0), true), (new, false), (new, true)]
}

#[test]
fn protect_against_scan() {
    let read = |it: &Linked| it.read(it.domain.hazard().protect(&it.plain));
    assert_race(
        any_pairing(Some(1)),
        Linked::new,
        read,
        Linked::replace_with_object_1,
    );
}

#[test]
fn protect_tagged_against_scan() {
    let read = |it: &Linked| it.read(it.domain.hazard().protect_tagged(&it.tagged).ptr);
    assert_race(
        any_pairing(Some(1)),
        Linked::new,
        read,
        Linked::replace_with_object_1,
    );
}

/// The second `protect` finds its pointer in the slot already, and the third finds it reset.
#[test]
fn protect_again_against_scan() {
    let read = |it: &Linked| {
        let mut hazard = it.domain.hazard();
        hazard.protect(&it.plain);
        it.read(hazard.protect(&it.plain));
        hazard.reset();
        it.read(hazard.protect(&it.plain))
    };
    assert_race(any_pairing(None), Linked::new, read, Linked::unlink);
}

/// A pool can link an address that a slot still holds. No fence then stands between the load and
/// the use, so the load itself must acquire.
#[test]
fn protect_against_an_address_linked_anew() {
    #[derive(Default)]
    struct Pooled {
        node: UnsafeCell<()>,
        plain: AtomicPtr<UnsafeCell<()>>,
        tagged: AtomicTagged<UnsafeCell<()>>,
    }
    fn link(it: &Pooled) {
        let node = (&raw const it.node).cast_mut();
        it.node.with_mut(|_| ());
        it.plain.store(node, Release);
        it.tagged.store(Tagged::new(node, 1), Release);
    }
    fn read<const TAGGED: bool>(it: &Pooled) -> bool {
        let mut hazard = Domain::global().hazard();
        hazard.publish(&it.node);
        let node = match TAGGED {
            true => hazard.protect_tagged(&it.tagged).ptr,
            false => hazard.protect(&it.plain),
        };
        // SAFETY: the node outlives both threads.
        unsafe { node.as_ref() }
            .map(|node| node.with(|_| ()))
            .is_some()
    }
    for read in [read::<false>, read::<true>] {
        assert_race([(false, ()), (true, ())], Pooled::default, read, link);
    }
}

/// A record has two slots of its own here, so the third is added while the scan runs.
#[test]
fn a_new_slot_against_scan() {
    let read = |it: &Linked| {
        std::mem::forget([it.domain.hazard(), it.domain.hazard()]);
        it.read(it.domain.hazard().protect(&it.plain))
    };
    assert_race(any_pairing(None), Linked::new, read, Linked::unlink);
}
