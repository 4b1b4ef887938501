//! Each library's shared cell, behind one trait.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crossbeam_utils::CachePadded;
use hazq::hazard::{Atomic, Domain, FenceMode};
use seize::Guard as _;

/// Each `load` protects the value, reads it and lets it go. Each `store` boxes a new value, and
/// pays for its share of freeing the old ones.
pub trait Cell: Sync {
    const NAME: &str;
    fn new() -> Self;
    fn load(&self) -> u64;
    fn store(&self, value: u64);
}

/// A cell that drops a replaced value at once, unless a reader has it.
pub trait PromptCell: Cell {
    /// Adds one to the value, however many threads do so.
    fn increment(&self);
}

/// What a cell holds.
pub trait Value: Send + Sync + 'static {
    fn of(number: u64) -> Self;
    fn number(&self) -> u64;
}

impl Value for u64 {
    fn of(number: u64) -> Self {
        number
    }

    fn number(&self) -> u64 {
        *self
    }
}

impl Value for Box<u64> {
    fn of(number: u64) -> Self {
        Box::new(number)
    }

    fn number(&self) -> u64 {
        **self
    }
}

/// Has a destructor that costs nothing itself.
pub struct Droppable(u64);

impl Drop for Droppable {
    fn drop(&mut self) {
        black_box(self.0);
    }
}

impl Value for Droppable {
    fn of(number: u64) -> Self {
        Self(number)
    }

    fn number(&self) -> u64 {
        self.0
    }
}

pub struct Hazq<V, const ASYMMETRIC: bool = false>(Atomic<V>);

impl<V: Value, const ASYMMETRIC: bool> Cell for Hazq<V, ASYMMETRIC> {
    const NAME: &str = if ASYMMETRIC {
        "hazq asymmetric"
    } else {
        "hazq"
    };

    fn new() -> Self {
        if !ASYMMETRIC {
            return Self(Atomic::new(V::of(0)));
        }
        let domain = Domain::builder().asymmetric(true).build();
        assert_eq!(domain.stats().fence, FenceMode::Asymmetric);
        Self(Atomic::new_in(V::of(0), &domain))
    }

    #[inline]
    fn load(&self) -> u64 {
        self.0.load().number()
    }

    #[inline]
    fn store(&self, value: u64) {
        self.0.store(V::of(value));
    }
}

impl<V: Value> PromptCell for Hazq<V> {
    #[inline]
    fn increment(&self) {
        self.0.update(|old| V::of(old.number() + 1));
    }
}

pub struct Haphazard(haphazard::AtomicPtr<u64>);

impl Cell for Haphazard {
    const NAME: &str = "haphazard";

    fn new() -> Self {
        Self(Box::new(0).into())
    }

    #[inline]
    fn load(&self) -> u64 {
        *self
            .0
            .safe_load(&mut haphazard::HazardPointer::new())
            .expect("never null")
    }

    #[inline]
    fn store(&self, value: u64) {
        let old = self.0.swap(Box::new(value)).expect("never null");
        // SAFETY: this thread unlinked it, and readers use the global domain.
        unsafe { old.retire() };
    }
}

impl<V: Value> Cell for arc_swap::ArcSwap<V> {
    const NAME: &str = "arc-swap";

    fn new() -> Self {
        Self::from_pointee(V::of(0))
    }

    #[inline]
    fn load(&self) -> u64 {
        Self::load(self).number()
    }

    #[inline]
    fn store(&self, value: u64) {
        Self::store(self, Arc::new(V::of(value)));
    }
}

impl<V: Value> PromptCell for arc_swap::ArcSwap<V> {
    #[inline]
    fn increment(&self) {
        self.rcu(|old| V::of(old.number() + 1));
    }
}

impl<V: Value> Cell for hazarc::AtomicArc<V> {
    const NAME: &str = "hazarc";

    fn new() -> Self {
        Self::from(Arc::new(V::of(0)))
    }

    #[inline]
    fn load(&self) -> u64 {
        Self::load(self).number()
    }

    #[inline]
    fn store(&self, value: u64) {
        Self::store(self, Arc::new(V::of(value)));
    }
}

impl<V: Value> PromptCell for hazarc::AtomicArc<V> {
    #[inline]
    fn increment(&self) {
        _ = self.fetch_update(|old| Some(Arc::new(V::of(old.number() + 1))));
    }
}

impl Cell for crossbeam_epoch::Atomic<u64> {
    const NAME: &str = "crossbeam-epoch";

    fn new() -> Self {
        Self::new(0)
    }

    #[inline]
    fn load(&self) -> u64 {
        // SAFETY: the pointer is never null, and the thread is pinned.
        unsafe { *Self::load(self, Acquire, &crossbeam_epoch::pin()).deref() }
    }

    #[inline]
    fn store(&self, value: u64) {
        let guard = crossbeam_epoch::pin();
        let old = self.swap(crossbeam_epoch::Owned::new(value), AcqRel, &guard);
        // SAFETY: this thread unlinked it.
        unsafe { guard.defer_destroy(old) };
    }
}

pub struct Seize {
    current: CachePadded<AtomicPtr<u64>>,
    collector: seize::Collector,
}

impl Cell for Seize {
    const NAME: &str = "seize";

    fn new() -> Self {
        Self {
            current: AtomicPtr::new(Box::into_raw(Box::new(0))).into(),
            collector: seize::Collector::new(),
        }
    }

    #[inline]
    fn load(&self) -> u64 {
        let guard = self.collector.enter();
        // SAFETY: the pointer is never null, and the guard protects it.
        unsafe { *guard.protect(&self.current, Acquire) }
    }

    #[inline]
    fn store(&self, value: u64) {
        let old = self.current.swap(Box::into_raw(Box::new(value)), AcqRel);
        // SAFETY: this thread unlinked the box.
        unsafe { self.collector.retire(old, seize::reclaim::boxed) };
    }
}
