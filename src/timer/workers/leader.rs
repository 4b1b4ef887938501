//! The leader/followers pattern: one thread at a time dispatches, and a few may run jobs.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use crate::sync::{AtomicUsize, UnsafeCell};

/// A lock that nobody waits for. A thread that finds it taken leaves its work to the leader.
pub(crate) struct Leadership<T> {
    /// Zero if free, and otherwise the holder plus the threads that it has turned away.
    callers: AtomicUsize,
    state: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the state.
unsafe impl<T: Send> Sync for Leadership<T> {}

impl<T> Leadership<T> {
    pub(crate) fn new(state: T) -> Self {
        let (callers, state) = (AtomicUsize::new(0), UnsafeCell::new(state));
        Self { callers, state }
    }

    /// Does one `round` as the leader, unless another thread is that. Returns whether the caller
    /// owes another, because the round said so or because somebody was turned away during it.
    #[must_use]
    pub(crate) fn lead(&self, round: impl FnOnce(&mut T) -> bool) -> bool {
        // Partners: the last holder's swap, for the state; and this addition on a thread that was
        // turned away, for the news that it brought, which the next round reads.
        if self.callers.fetch_add(1, AcqRel) != 0 {
            return false;
        }
        // SAFETY: this thread raised the count from zero, and no other can until it is reset.
        let again = self.state.with_mut(|state| round(unsafe { &mut *state }));
        self.callers.swap(0, Release) > 1 || again
    }
}

/// Limits how many threads run jobs at once. Permits guard no data: `Pool::run_ready` has the
/// fence that orders them with the ready queue.
pub(crate) struct Permits(AtomicUsize);

impl Permits {
    pub(crate) fn new(count: usize) -> Self {
        Self(AtomicUsize::new(count))
    }

    #[must_use]
    pub(crate) fn try_take(&self) -> bool {
        let take = |left: usize| left.checked_sub(1);
        self.0.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    pub(crate) fn give_back(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(crate) fn any_left(&self) -> bool {
        self.0.load(Relaxed) > 0
    }
}
