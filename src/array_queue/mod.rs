//! A bounded lock-free queue: a ring of links, each of which names a cell.
//!
//! In the usual array queue a thread claims a position and then fills or empties it, so one that
//! stalls in between stops all who follow. Here a thread only ever holds a *cell*. A push writes
//! its cell first, and then publishes it with one CAS on the link at the tail. If the cell there is
//! held by a stalled thread, it publishes a spare cell instead, and the stalled thread later hands
//! its own to the spares.
//!
//! # Transitions
//!
//! A *position* is a lap and the index of a slot. A slot's link holds a lap, a state and a cell.
//!
//! | From | To | Step |
//! |---|---|---|
//! | `Free(lap, c)` | `Writing(lap, c)` | A push starts to write `c`. |
//! | `Writing(lap, c)` | `Full(lap, c)` | **That push takes effect.** |
//! | `Writing`, `Reading`, `Bare` | `Full(lap, spare)` | **Another push takes effect.** |
//! | `Full(lap, c)` | `Reading(lap + 1, c)` | **A pop takes effect**, and starts to read `c`. |
//! | `Writing`, `Reading` | `Free(lap, _)` | The owner of the cell has finished with it. |
//! | `Full(lap, _)` | `Full(lap + 1, spare)` | **A forced push takes effect**, as a pop and a push. |
//! | `Free(lap, _)` | `Free(lap, home)` | A pop of another slot brings this one's own cell back. |
//! | not `Full` | `Bare(lap)` | A reservation makes the pushes under way fail. |
//! | any, at the tail | the same, closed | **`close` takes effect.** Nothing is published there again. |
//!
//! "Empty" takes effect at the load that finds the head's link not yet `Full`, and "full" at the
//! one that finds the tail's link still `Full` from the lap before. Every access that decides a
//! result is `SeqCst`, so a caller can announce that it waits, and then look again.
//!
//! # Invariants
//!
//! 1. Positions are published in order, and taken in order: a thread tries one only when it knows
//!    that the one before has been. So the links say where the ends are. Each end also has a
//!    hint, which may be behind by any amount but is never ahead.
//! 2. Each cell has one owner: a link that is `Free` or `Full`, the spares, or one call. A call
//!    owns the cell of a link that it made `Writing` or `Reading`, whatever becomes of the link.
//! 3. A call owns at most one cell. So `threads` spares suffice for that many stalled calls.
//! 4. A CAS fails only because another call has made a step of its own, and each call needs but a
//!    few. Every wait for another thread is bounded, up to the limit that `allocate_cell` states.
//!
//! # Files
//!
//! | File | Job |
//! |---|---|
//! | `api` | [`ArrayQueue`], its traits and its iterator |
//! | `push`, `pop` | the two operations |
//! | `ends` | finding the head and the tail, and what follows from them |
//! | `admission` | closing, and reserving room |
//! | `contention` | pauses and prefetches, which change no result |
//! | `link` | the bits of a link and of a position |
//! | `slots` | the allocation |
//! | `spares` | the cells that no link names |

mod admission;
mod api;
mod contention;
mod ends;
mod link;
mod pop;
mod push;
mod slots;
mod spares;

use core::mem;
use core::panic::{RefUnwindSafe, UnwindSafe};

use crossbeam_utils::CachePadded;

pub(crate) use self::admission::Reserved;
pub use self::api::{ArrayQueue, IntoIter};
use self::ends::End;
use self::link::Laps;
pub(crate) use self::pop::Popped;
pub(crate) use self::push::Pushed;
use self::slots::{Cell, Slots};
use self::spares::Spares;
use crate::sync::AtomicUsize;

/// The queue behind [`ArrayQueue`] and bounded channels, which can also be closed and reserved.
pub(crate) struct Ring<T> {
    head: CachePadded<End>,
    producers: CachePadded<Producers<T>>,
    laps: Laps,
    slots: Slots<T>,
}

/// What pushes use, and an ordinary pop does not.
struct Producers<T> {
    tail: End,
    /// How much of the room is promised to holders of reservations.
    reserved: AtomicUsize,
    spares: Spares<T>,
}

// SAFETY: the ring owns its items, and its cells belong to no thread.
unsafe impl<T: Send> Send for Ring<T> {}
// SAFETY: a shared ring moves items between threads, and never lends one out.
unsafe impl<T: Send> Sync for Ring<T> {}

// No user code runs while an operation is half done.
impl<T> UnwindSafe for Ring<T> {}
impl<T> RefUnwindSafe for Ring<T> {}

impl<T> Ring<T> {
    pub(crate) const DEFAULT_THREADS: usize = 8;

    /// A ring for `capacity` items, with a spare cell for each of `threads` calls.
    #[inline]
    #[track_caller]
    pub(crate) fn new(capacity: usize, threads: usize) -> Self {
        assert!(capacity != 0, "capacity must be non-zero");
        let parts = capacity.checked_add(threads.max(1)).and_then(|cells| {
            let laps = Laps::new(capacity, cells)?;
            Some((laps, Slots::new(cells)?))
        });
        let Some((laps, slots)) = parts else {
            panic!(
                "capacity overflow: cannot allocate {capacity} items of {} bytes for {threads} threads",
                size_of::<T>()
            );
        };
        Self {
            head: CachePadded::new(End::new(laps)),
            producers: CachePadded::new(Producers {
                tail: End::new(laps),
                reserved: AtomicUsize::new(0),
                spares: Spares::new(slots.len() - capacity),
            }),
            laps,
            slots,
        }
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.laps.capacity()
    }

    #[inline]
    fn cell(&self, index: usize) -> &Cell<T> {
        if index < self.slots.len() {
            // SAFETY: just checked.
            unsafe { self.slots.cell(index) }
        } else {
            self.extra_cell(index)
        }
    }

    fn drop_items(&mut self) {
        // SAFETY: `take_alone` gives each item up once.
        while let Some(()) = self.take_alone(|item| unsafe { item.drop_in_place() }) {}
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        struct FinishAfterPanic<'a, T>(&'a mut Ring<T>);

        impl<T> Drop for FinishAfterPanic<'_, T> {
            fn drop(&mut self) {
                self.0.drop_items();
            }
        }

        if mem::needs_drop::<T>() {
            let rest = FinishAfterPanic(self);
            rest.0.drop_items();
            mem::forget(rest);
        }
    }
}
