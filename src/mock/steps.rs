//! Scheduling points and happens-before edges, each apart from the other.
//!
//! Loom's atomics and locks would give both at once, and a queue in a `static` cannot have atomics
//! at all: loom takes their creation by one thread for a race with their use by another.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{self, SeqCst};
use std::sync::{Arc, LockResult, PoisonError};

use loom::sync::{Condvar, RwLock};

// Std's and not loom's: no thread switch happens while either is set.
thread_local! {
    static HIDDEN: Cell<bool> = const { Cell::new(false) };
    static UNBROKEN: Cell<bool> = const { Cell::new(false) };
}

/// Whether loom may be called. It runs its threads as generators, and once a model has failed, a
/// call from a destructor would turn the failure into an abort.
pub(crate) fn in_model() -> bool {
    generator::is_generator() && !std::thread::panicking() && !HIDDEN.get()
}

/// Runs a `check` that only picks a path, such as whether to sleep, and so need not be a step.
pub(crate) fn unmodelled(check: impl FnOnce() -> bool) -> bool {
    let was_hidden = HIDDEN.replace(true);
    let result = check();
    HIDDEN.set(was_hidden);
    result
}

/// While this lives, loom switches no threads. Each needless place to switch would about double
/// the number of schedules.
struct Unbroken {
    is_outermost: bool,
}

impl Unbroken {
    fn new() -> Self {
        // Loom panics if the model has itself stopped exploring, and has no way to ask.
        let stop = || std::panic::catch_unwind(loom::stop_exploring).is_ok();
        let is_outermost = in_model() && !UNBROKEN.get() && stop();
        UNBROKEN.set(UNBROKEN.get() || is_outermost);
        Self { is_outermost }
    }
}

impl Drop for Unbroken {
    fn drop(&mut self) {
        if self.is_outermost {
            UNBROKEN.set(false);
            loom::explore();
        }
    }
}

/// A number that differs for each execution of a model.
pub(super) fn execution() -> Option<usize> {
    /// Loom gives the number away only as the first word of a thread id's hash.
    struct FirstWord(Option<usize>);

    impl Hasher for FirstWord {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = self.0.or(bytes.try_into().ok().map(usize::from_ne_bytes));
        }

        fn finish(&self) -> u64 {
            unreachable!("only the first word is wanted")
        }
    }

    loom::thread_local! {
        static EXECUTION: Option<usize> = {
            let mut word = FirstWord(None);
            loom::thread::current().id().hash(&mut word);
            word.0
        };
    }
    in_model().then(|| EXECUTION.try_with(|number| *number).ok()?)?
}

/// Something that calls compete for. Loom tries them in every order, and they order no memory.
#[derive(Clone)]
pub(super) struct Conflict(Option<Arc<Condvar>>);

impl Conflict {
    pub(super) const NONE: Self = Self(None);

    pub(super) fn new() -> Self {
        Self(in_model().then(Arc::default))
    }

    /// Lets other threads run. What the caller does next is one step.
    pub(super) fn step(&self) {
        if let Some(condvar) = self.0.as_ref().filter(|_| in_model()) {
            // Nobody waits on it.
            condvar.notify_one();
        }
    }
}

/// All that a thread had done at some point.
#[derive(Clone, Default)]
pub(super) struct Release(Option<Arc<RwLock<()>>>);

impl Release {
    pub(super) fn now() -> Self {
        Self(in_model().then(|| {
            let (lock, _unbroken) = (RwLock::new(()), Unbroken::new());
            drop(lock.write());
            Arc::new(lock)
        }))
    }

    /// Makes it happen before what this thread does next.
    pub(super) fn acquire(&self) {
        if let Some(lock) = self.0.as_ref().filter(|_| in_model()) {
            let _unbroken = Unbroken::new();
            // Unlocking would release this thread's past to the next one that acquires.
            std::mem::forget(lock.read());
        }
    }
}

/// An `AtomicUsize` that is loom's in a model, and std's outside one.
pub(crate) struct Counter {
    plain: std::sync::atomic::AtomicUsize,
    modelled: Option<loom::sync::atomic::AtomicUsize>,
}

impl Counter {
    pub(crate) fn new(count: usize) -> Self {
        Self {
            plain: count.into(),
            modelled: in_model().then(|| count.into()),
        }
    }

    fn modelled(&self) -> Option<&loom::sync::atomic::AtomicUsize> {
        self.modelled.as_ref().filter(|_| in_model())
    }

    pub(crate) fn load(&self, order: Ordering) -> usize {
        (self.modelled()).map_or_else(|| self.plain.load(SeqCst), |count| count.load(order))
    }

    /// Part of the caller's last step. A load that is stale stands for one that came in between.
    pub(crate) fn fetch_add(&self, more: usize, order: Ordering) -> usize {
        let _unbroken = Unbroken::new();
        if let Some(count) = self.modelled() {
            count.fetch_add(more, order);
        }
        self.plain.fetch_add(more, SeqCst)
    }

    pub(crate) fn fetch_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut change: impl FnMut(usize) -> Option<usize>,
    ) -> Result<usize, usize> {
        let Some(count) = self.modelled() else {
            return self.plain.fetch_update(SeqCst, SeqCst, change);
        };
        let mut new = 0;
        let change = |old| change(old).inspect(|&changed| new = changed);
        // No other thread runs between loom's exchange and the store.
        (count.fetch_update(set, fetch, change)).inspect(|_| self.plain.store(new, SeqCst))
    }

    pub(crate) fn fetch_sub(&self, less: usize, order: Ordering) -> usize {
        if let Some(count) = self.modelled() {
            count.fetch_sub(less, order);
        }
        self.plain.fetch_sub(less, SeqCst)
    }
}

/// A `Mutex` that is loom's in a model, and std's outside one. Each outermost critical
/// section is one step. It is never poisoned.
pub(crate) struct Mutex<T> {
    plain: std::sync::Mutex<T>,
    modelled: Option<loom::sync::Mutex<()>>,
}

pub(crate) struct MutexGuard<'a, T> {
    plain: std::sync::MutexGuard<'a, T>,
    _modelled: Option<LockResult<loom::sync::MutexGuard<'a, ()>>>,
    _unbroken: Unbroken,
}

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            plain: value.into(),
            modelled: in_model().then(Default::default),
        }
    }

    pub(crate) fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        let modelled = self.modelled.as_ref().filter(|_| in_model());
        Ok(MutexGuard {
            _modelled: modelled.map(loom::sync::Mutex::lock),
            _unbroken: Unbroken::new(),
            plain: self.plain.lock().unwrap_or_else(PoisonError::into_inner),
        })
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.plain
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.plain
    }
}
