//! Callbacks that are told of every run.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use super::workers::engine::Engine;

type Observer = Arc<dyn Fn(Duration, Duration) + Send + Sync>;

/// No observer is called or dropped under the lock, since it may attach or detach another.
#[derive(Default)]
pub(crate) struct Observers {
    /// The length of the list, so that a run with no observer takes no lock.
    count: AtomicUsize,
    list: RwLock<Arc<[Observer]>>,
}

impl Observers {
    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    pub(crate) fn tell(&self, lateness: u64, run_time: u64) {
        let [lateness, run_time] = [lateness, run_time].map(Duration::from_nanos);
        let list = Arc::clone(&self.list.read().unwrap_or_else(PoisonError::into_inner));
        list.iter().for_each(|tell| tell(lateness, run_time));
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
        let observation = Self { engine, observer };
        observation.set_attached(true);
        observation
    }

    fn set_attached(&self, attached: bool) {
        // A forked child runs no jobs, and its copy of the lock may be held for good.
        if !self.engine.store.has_forked() {
            let Observers { count, list } = &self.engine.observers;
            let mut list = list.write().unwrap_or_else(PoisonError::into_inner);
            let others = list.iter().filter(|it| !Arc::ptr_eq(it, &self.observer));
            let own = attached.then_some(&self.observer);
            *list = others.chain(own).cloned().collect();
            count.store(list.len(), Relaxed);
        }
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        self.set_attached(false);
    }
}

impl fmt::Debug for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observation").finish_non_exhaustive()
    }
}
