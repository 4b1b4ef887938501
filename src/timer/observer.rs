//! Callbacks that are told of every run.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::workers::engine::Engine;
use crate::hazard::{Atomic, Domain};

type Observer = Arc<dyn Fn(Duration, Duration) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Observers {
    count: AtomicUsize,
    /// In a domain of its own, so that no observer outlives the scheduler.
    list: OnceLock<(Atomic<Vec<Observer>>, Domain)>,
}

impl Observers {
    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    pub(crate) fn tell(&self, lateness: u64, run_time: u64) {
        let [lateness, run_time] = [lateness, run_time].map(Duration::from_nanos);
        if let Some((list, _)) = self.list.get() {
            list.load().iter().for_each(|tell| tell(lateness, run_time));
        }
    }

    /// Frees the observers that were in mid-call when they were detached. One that holds a handle
    /// would otherwise keep the scheduler's memory, and so itself, for ever.
    pub(crate) fn free_detached(&self) {
        if let Some((_, domain)) = self.list.get() {
            domain.reclaim();
        }
    }

    /// Replaces the list with what `edit` makes of a copy. No lock is held, since dropping the old
    /// list may drop an observer, and that may detach another.
    fn edit(&self, edit: impl Fn(&mut Vec<Observer>)) {
        let (list, domain) = self.list.get_or_init(|| {
            let domain = Domain::new();
            (Atomic::new_in(Vec::new(), &domain), domain)
        });
        drop(list.update(|observers| {
            let mut observers = observers.clone();
            edit(&mut observers);
            observers
        }));
        domain.reclaim();
    }
}

/// Keeps an observer attached: see [`Handle::observe`](super::Handle::observe).
#[must_use = "the observer is detached when this is dropped"]
pub struct Observation {
    engine: Arc<Engine>,
    observer: Observer,
}

impl Observation {
    pub(crate) fn attach(engine: Arc<Engine>, observer: Observer) -> Self {
        (engine.observers).edit(|list| list.push(Arc::clone(&observer)));
        engine.observers.count.fetch_add(1, Relaxed);
        Self { engine, observer }
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        let others = |observer: &Observer| !Arc::ptr_eq(observer, &self.observer);
        if !self.engine.store.has_forked() {
            self.engine.observers.edit(|list| list.retain(others));
            self.engine.observers.count.fetch_sub(1, Relaxed);
        }
    }
}

impl fmt::Debug for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observation").finish_non_exhaustive()
    }
}
