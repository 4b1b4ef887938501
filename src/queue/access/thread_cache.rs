//! The cursors that a thread keeps at the queues that it keeps busy, and how it earns them.
//!
//! The cache is part of the thread's record in the global hazard domain. Records are never freed,
//! so a queue can point into one without knowing whether the thread lives, and a thread can exit
//! without knowing whether the queue does.
//!
//! Each function that touches the thread-local is kept out of line. Inlined, the compiler would
//! reuse its address across calls, between which a stackful coroutine can change threads.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::HazardSlot;
use crate::hazard::attachment;
use crate::queue::cursor::Cursor;
use crate::sync::{AtomicUsize, MODEL, UnsafeCell, thread_local};

/// How many cursors a thread can keep. The address of a queue's end picks the entry.
pub(super) const ENTRIES: usize = if MODEL { 2 } else { 128 };

/// A thread earns a cursor by this many uses of one end...
const EARNING_USES: u32 = 128;
/// ...during which at most this many times as many items passed there. A cursor that falls further
/// behind between calls is slower than a shared one, which the last caller has left up to date.
const TRAFFIC_PER_USE: u32 = 4;
/// It takes this many to displace another end's cursor, so that two ends seldom swap places.
const EVICTING_USES: u32 = 4096;

thread_local! {
    // This has no destructor, so using it registers nothing.
    static LOCAL: Local = const {
        Local { cache: Cell::new(None), streaks: [const { Cell::new(Streak::NONE) }; ENTRIES] }
    };
}

struct Local {
    cache: Cell<Option<&'static ThreadCache>>,
    streaks: [Cell<Streak>; ENTRIES],
}

/// A thread's uses of one end, with none of another end of the same entry in between.
#[derive(Clone, Copy)]
struct Streak {
    /// The low bits of the end's address. A mistaken match only earns a cursor early.
    end: u32,
    /// How many items had passed there when the streak began, wrapping.
    began_at: u16,
    uses: u16,
}

impl Streak {
    const NONE: Self = Self {
        end: 1,
        began_at: 0,
        uses: 0,
    };
}

/// What a streak is good for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::queue) enum Earned {
    VacantEntry,
    AnyEntry,
}

/// Notes about `uses` more calls by this thread to the end at `address`, where `passed` items have
/// passed by now. Says whether it should ask for a cursor.
#[inline(never)]
pub(super) fn note_uses(entry: usize, address: usize, uses: u16, passed: u16) -> Option<Earned> {
    let note = |local: &Local| {
        let end = address as u32;
        let last = local.streaks[entry].replace(Streak {
            end,
            began_at: passed,
            uses: 0,
        });
        let uses = u32::from(last.uses) + u32::from(uses);
        let keeps_up = u32::from(passed.wrapping_sub(last.began_at))
            <= TRAFFIC_PER_USE * uses.max(EARNING_USES);
        if last.end != end || !keeps_up {
            return None;
        }
        if uses >= EVICTING_USES {
            return Some(Earned::AnyEntry);
        }
        local.streaks[entry].set(Streak {
            uses: uses as u16,
            ..last
        });
        (uses / EARNING_USES > u32::from(last.uses) / EARNING_USES).then_some(Earned::VacantEntry)
    };
    LOCAL.try_with(note).ok()?
}

pub(super) struct ThreadCache {
    pub(super) entries: [CachedCursor; ENTRIES],
}

impl Default for ThreadCache {
    fn default() -> Self {
        Self {
            entries: std::array::from_fn(|_| CachedCursor {
                grantor: AtomicUsize::new(CachedCursor::VACANT),
                hazard: HazardSlot::new(),
                cursor: UnsafeCell::new(Cursor::DETACHED),
            }),
        }
    }
}

impl ThreadCache {
    /// This thread's cache, if it has one. The caller stays on this thread while it uses it.
    // The parameter has each crate compile its own copy, which reaches the thread-local directly.
    #[expect(clippy::extra_unused_type_parameters)]
    #[inline(never)]
    pub(super) fn current<T>() -> Option<&'static Self> {
        // SAFETY: only this thread writes there. Volatile, so that no two calls are merged.
        let read = |local: &Local| unsafe { ptr::read_volatile(local.cache.as_ptr()) };
        LOCAL.try_with(read).ok()?
    }

    /// Like [`current`](Self::current), but sets one up if need be, which allocates.
    #[cold]
    #[inline(never)]
    pub(super) fn current_or_new() -> Option<&'static Self> {
        Self::current::<()>().or_else(|| {
            let cache = attachment(Self::give_up)?;
            LOCAL.try_with(|local| local.cache.set(Some(cache))).ok()?;
            Some(cache)
        })
    }

    /// Returns the cursors of a thread that exits.
    #[inline(never)]
    fn give_up() {
        // Without native thread-locals, `LOCAL` may have been freed already.
        let _ = LOCAL.try_with(|local| local.cache.take());
        if let Some(cache) = attachment::<Self>(Self::give_up) {
            // SAFETY: the cache is this thread's, which is not inside a call.
            (cache.entries.iter()).for_each(|entry| unsafe { entry.assign(CachedCursor::VACANT) });
        }
    }
}

#[repr(C, align(64))]
pub(super) struct CachedCursor {
    /// The address of the [`Grants`](super::grants::Grants) that list this entry, or `VACANT`.
    grantor: AtomicUsize,
    pub(super) hazard: HazardSlot,
    pub(super) cursor: UnsafeCell<Cursor>,
}

// SAFETY: only the thread that has the record touches `cursor`.
unsafe impl Sync for CachedCursor {}

impl CachedCursor {
    /// Not 0, which stands for an end that has no grants yet.
    pub(super) const VACANT: usize = 1;

    /// Whether the cursor is at that end. For the entry's own thread.
    #[inline(always)]
    pub(super) fn is_granted_by(&self, grantor: usize) -> bool {
        self.grantor.load(Relaxed) == grantor
    }

    /// The same for other threads, which may go on to drop the entry from the grants.
    pub(super) fn has_left(&self, grantor: usize) -> bool {
        // Partner: `assign`. The thread's reads of its last node then come before any scan that
        // no longer finds its hazard.
        self.grantor.load(Acquire) != grantor
    }

    /// Leaves the queue that the cursor is at, if any, without touching it.
    ///
    /// # Safety
    /// The entry is this thread's, and its cursor is not in use.
    pub(super) unsafe fn assign(&self, grantor: usize) {
        // SAFETY: the caller's promise.
        (self.cursor).with_mut(|cursor| unsafe { *cursor = Cursor::DETACHED });
        self.hazard.withdraw();
        // Partner: `has_left`.
        self.grantor.store(grantor, Release);
    }

    /// Ends the grant, unless the thread has. A later grantor may have the same address, but is
    /// allocated after this one is freed, and so after this call.
    pub(super) fn cancel(&self, grantor: usize) {
        let _ = (self.grantor).compare_exchange(grantor, Self::VACANT, Relaxed, Relaxed);
    }
}

/// Does the one-time set-up that lets this thread keep cursors, which are a queue's fastest way in.
///
/// A thread does this by itself once it keeps a queue from [`new`](crate::Queue::new) busy. It
/// allocates, so a [preallocated](crate::Queue::with_capacity) queue never does it: there, a thread
/// that has not been prepared is served all the same, at about half the speed.
///
/// ```
/// let queue = hazq::Queue::with_capacity(1_000);
/// std::thread::scope(|scope| {
///     scope.spawn(|| {
///         hazq::prepare_thread();
///         (0..1_000).for_each(|sample| queue.push(sample));
///     });
/// });
/// ```
pub fn prepare_thread() {
    ThreadCache::current_or_new();
    // The handle by which a blocked channel call is woken where there is no futex.
    #[cfg(not(target_os = "linux"))]
    drop(std::thread::current());
}
