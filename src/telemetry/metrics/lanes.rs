//! Copies of a metric's state, so that threads which record at once do not share cache lines.
//!
//! The first few threads each get a lane of their own, and add without a locked instruction. They
//! never hand it back, because a thread-local destructor would cost an allocation and a lock on the
//! first record. Later threads use the shared lanes, and move to the next when they meet another.

use std::array;
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;

use crate::hazard::raw::thread_id::thread_id;
use crate::sync::{AtomicU64, AtomicUsize, CachePadded, MODEL, thread_local};

const OWNED_LANES: usize = if MODEL { 1 } else { 4 };
const SHARED_LANES: usize = if MODEL { 2 } else { 4 };
const UNOWNED: usize = 0;

thread_local! {
    /// Which of the shared lanes this thread uses.
    static SHARED_LANE: Cell<usize> = const { Cell::new(0) };
}

/// Moves the calling thread on by so many shared lanes, and returns the one that it is then in.
///
/// A stackful coroutine may be on another thread at its next call. So this is not inlined, and
/// `black_box` keeps the compiler from taking two calls for one.
#[inline(never)]
fn shared_lane(step: usize) -> usize {
    black_box(());
    SHARED_LANE.with(|lane| {
        lane.set((lane.get() + step) % SHARED_LANES);
        lane.get()
    })
}

pub(super) struct Lanes<T> {
    /// Each changes once, from `UNOWNED` to a thread's id. A later thread with that id inherits it.
    owners: [AtomicUsize; OWNED_LANES],
    lanes: [CachePadded<T>; OWNED_LANES + SHARED_LANES],
}

/// Whether other threads may write to the calling thread's lane.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Sole,
    Shared,
}

impl Access {
    /// Adds to a number in the lane, wrapping around. Readers must only load that number.
    #[inline]
    pub(super) fn add(self, total: &AtomicU64, amount: u64) {
        let before = total.load(Relaxed);
        match self {
            Self::Sole => total.store(before.wrapping_add(amount), Relaxed),
            Self::Shared if total.fetch_add(amount, Relaxed) == before => {}
            Self::Shared => _ = shared_lane(1),
        }
    }
}

impl<T: Default> Default for Lanes<T> {
    fn default() -> Self {
        Self {
            owners: array::from_fn(|_| AtomicUsize::new(UNOWNED)),
            lanes: Default::default(),
        }
    }
}

impl<T> Lanes<T> {
    /// The calling thread's lane.
    #[inline]
    pub(super) fn mine(&self) -> (&T, Access) {
        let id = thread_id().expect("std has one");
        for (owner, lane) in self.owners.iter().zip(&self.lanes) {
            let seen = owner.load(Relaxed);
            if seen == id || seen == UNOWNED && claim(owner, id) {
                return (lane, Access::Sole);
            }
        }
        (&self.lanes[OWNED_LANES + shared_lane(0)], Access::Shared)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.lanes.iter().map(|lane| &**lane)
    }
}

#[cold]
fn claim(owner: &AtomicUsize, id: usize) -> bool {
    (owner.compare_exchange(UNOWNED, id, Relaxed, Relaxed)).is_ok()
}
