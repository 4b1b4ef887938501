//! Copies of a metric's state, so that threads which record at once do not share cache lines.
//!
//! The first few threads each get a lane of their own, and add without a locked instruction. They
//! never hand it back, because a thread-local destructor would cost an allocation and a lock on the
//! first record. Later threads use the shared lanes, and move to the next when they meet another.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, ptr};

use crate::sync::{AtomicU64, AtomicUsize, CachePadded, MODEL, thread_local};

const OWNED_LANES: usize = if MODEL { 1 } else { 4 };
const SHARED_LANES: usize = if MODEL { 2 } else { 4 };
const UNOWNED: usize = 0;

thread_local! {
    /// Which of the shared lanes this thread uses, modulo their number.
    static SHARED_LANE: Cell<usize> = const { Cell::new(0) };
}

/// The calling thread's key and its shared lane.
///
/// The key is an address that no other living thread has. A later thread may get the same one, and
/// with it the lanes: whatever passed it the memory has also ordered it after the earlier thread.
///
/// A stackful coroutine may be on another thread at its next call. So this is not inlined, and
/// `black_box` keeps the compiler from taking two calls for one.
#[inline(never)]
fn this_thread() -> (usize, usize) {
    black_box(());
    SHARED_LANE.with(|lane| (ptr::from_ref(lane).addr(), lane.get()))
}

/// Moves the calling thread to the next shared lane. Not inlined, like `this_thread`.
#[inline(never)]
fn change_shared_lane() {
    SHARED_LANE.with(|lane| lane.set(lane.get().wrapping_add(1)));
}

pub(super) struct Lanes<T> {
    /// Each changes once, from `UNOWNED` to a thread's key.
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
            Self::Shared => change_shared_lane(),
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
        let (key, shared) = this_thread();
        for (owner, lane) in self.owners.iter().zip(&self.lanes) {
            let seen = owner.load(Relaxed);
            if seen == key || seen == UNOWNED && claim(owner, key) {
                return (lane, Access::Sole);
            }
        }
        (
            &self.lanes[OWNED_LANES + shared % SHARED_LANES],
            Access::Shared,
        )
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.lanes.iter().map(|lane| &**lane)
    }
}

#[cold]
fn claim(owner: &AtomicUsize, key: usize) -> bool {
    owner
        .compare_exchange(UNOWNED, key, Relaxed, Relaxed)
        .is_ok()
}
