//! Callbacks that are told of every run.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use super::workers::engine::Engine;
use crate::hazard::Atomic;

type Observer = dyn Fn(Duration, Duration) + Send + Sync;

/// The list does not own them. So an observer goes with its `Observation` or its last call, however
/// long an old list lasts, and one that holds a handle makes no cycle.
#[derive(Default)]
pub(crate) struct Observers(OnceLock<Atomic<Vec<Weak<Observer>>>>);

impl Observers {
    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.0.get().is_some_and(|list| !list.load().is_empty())
    }

    pub(crate) fn tell(&self, lateness: u64, run_time: u64) {
        let [lateness, run_time] = [lateness, run_time].map(Duration::from_nanos);
        if let Some(list) = self.0.get() {
            for observer in list.load().iter().filter_map(Weak::upgrade) {
                observer(lateness, run_time);
            }
        }
    }

    /// Replaces the list with what `edit` makes of a copy.
    fn edit(&self, edit: impl Fn(&mut Vec<Weak<Observer>>)) {
        let list = self.0.get_or_init(|| Atomic::new(Vec::new()));
        drop(list.update(|observers| {
            let mut observers = observers.clone();
            edit(&mut observers);
            observers
        }));
    }
}

/// Keeps an observer attached: see [`Handle::observe`](super::Handle::observe).
#[must_use = "the observer is detached when this is dropped"]
pub struct Observation {
    engine: Arc<Engine>,
    observer: Arc<Observer>,
}

impl Observation {
    pub(crate) fn attach(engine: Arc<Engine>, observer: Arc<Observer>) -> Self {
        (engine.observers).edit(|list| list.push(Arc::downgrade(&observer)));
        Self { engine, observer }
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        if self.engine.store.has_forked() {
            // The closure is the parent's to drop.
            return std::mem::forget(Arc::clone(&self.observer));
        }
        let own = Arc::downgrade(&self.observer);
        (self.engine.observers).edit(|list| list.retain(|other| !other.ptr_eq(&own)));
    }
}

impl fmt::Debug for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observation").finish_non_exhaustive()
    }
}
