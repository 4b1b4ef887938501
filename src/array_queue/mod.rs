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
//!    few. Every wait for another thread is bounded, up to the limit that `add_spare` states.
//! 5. No call uses a thread-local, a lock or the system, but for the allocation in `add_spare`. So a
//!    signal handler is like another thread, and the call that it interrupts like a stalled one.
//!
//! # Files
//!
//! | File | Job |
//! |---|---|
//! | `api` | [`ArrayQueue`], its traits and its iterator |
//! | `closable` | its calls for `ConcurrentQueue` and the channel |
//! | `push`, `pop` | the two operations: each a generic fast path, and a slow one that is not |
//! | `ends` | finding the head and the tail, and what follows from them |
//! | `admission` | closing, and reserving room |
//! | `contention` | pauses and prefetches, which change no result |
//! | `link` | the bits of a link and of a position |
//! | `mock` | what a dependent's loom model runs instead |
//! | `slots` | the allocation |
//! | `spares` | the cells that no link names |

mod admission;
mod api;
mod closable;
mod contention;
mod ends;
mod link;
#[cfg(all(loom, feature = "loom", not(test)))]
mod mock;
mod pop;
mod push;
mod slots;
mod spares;

use core::alloc::Layout;

pub use self::api::{ArrayQueue, IntoIter};
use self::ends::EndHints;
use self::link::Laps;
use self::slots::Slots;
use self::spares::Spares;
pub(crate) use crate::outcome::{Popped, Pushed, Reserved};
use crate::sync::{AtomicUsize, CachePadded};

/// A ring that knows only the layout of its items, so that it is compiled once for all item types.
pub(crate) struct RawRing {
    head: CachePadded<EndHints>,
    tail: CachePadded<EndHints>,
    /// How much of the room is promised to holders of reservations.
    reserved: AtomicUsize,
    spares: Spares,
    laps: Laps,
    slots: Slots,
    /// How many slots ahead of an end are prefetched.
    lookahead: usize,
}

impl RawRing {
    #[inline]
    #[track_caller]
    fn new(capacity: usize, threads: usize, item: Layout) -> Self {
        assert!(capacity != 0, "capacity must be non-zero");
        let cells = capacity.saturating_add(threads.max(1));
        let parts = Laps::new(capacity, cells).and_then(|it| Some((it, Slots::new(cells, item)?)));
        let Some((laps, slots)) = parts else {
            panic!(
                "capacity overflow: cannot allocate {capacity} items of {} bytes for {threads} threads",
                item.size()
            );
        };
        Self {
            head: CachePadded::new(EndHints::default()),
            tail: CachePadded::new(EndHints::default()),
            reserved: AtomicUsize::new(0),
            spares: Spares::new(),
            laps,
            slots,
            lookahead: contention::lookahead(capacity, item.size()),
        }
    }

    #[inline(always)]
    pub(crate) fn capacity(&self) -> usize {
        self.laps.capacity
    }

    /// The address of a cell that the caller owns, and is about to use.
    #[inline]
    fn cell(&self, index: usize) -> *mut u8 {
        if index >= self.slots.len {
            return self.spares.use_extra_cell(index);
        }
        // SAFETY: the index is below the length.
        unsafe { (*self.slots.word(index)).use_cell() };
        self.slots.cell(index)
    }
}
