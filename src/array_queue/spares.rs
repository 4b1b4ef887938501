//! The cells that no link names, and no call owns.
//!
//! Each is listed in one *entry*. A scan of the entries is not atomic, and could miss a cell that
//! moves. So a count says how many there are: a taker first lowers it, and then scans until it
//! finds the one that must be there. Only when the count is zero may a push allocate an *extra*
//! cell, which stays with the ring from then on.
//!
//! There is always a vacant entry for a cell that is given back. Every link but a `Bare` one
//! accounts for a cell, and only the tail can be `Bare`. So it takes one entry for each cell beyond
//! the capacity, and one more.

use alloc::alloc::handle_alloc_error;
use core::alloc::Layout;
use core::iter;
use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::Ring;
use super::link::Link;
use super::slots::{Cell, init_cell};
use crate::sync::{AtomicPtr, AtomicU64, AtomicUsize, alloc, dealloc};

/// An entry that lists no cell.
const VACANT: u64 = u64::MAX;

fn entry_for(cell: usize) -> u64 {
    Link::initial(cell).0
}

pub(super) struct Spares<T> {
    /// How many listed cells no taker has yet laid claim to.
    available: AtomicUsize,
    /// The entry beyond those of the spare slots and of the extra cells.
    last_entry: AtomicU64,
    /// The newest extra cell. The list only grows.
    extras: AtomicPtr<Extra<T>>,
}

struct Extra<T> {
    older: *mut Extra<T>,
    index: usize,
    entry: AtomicU64,
    cell: Cell<T>,
}

impl<T> Spares<T> {
    #[inline]
    pub(super) fn new(available: usize) -> Self {
        Self {
            available: AtomicUsize::new(available),
            last_entry: AtomicU64::new(VACANT),
            extras: AtomicPtr::new(ptr::null_mut()),
        }
    }

    fn newest(&self) -> *mut Extra<T> {
        // Pairs with the CAS in `allocate_cell`: the fields of each extra cell are written.
        self.extras.load(Acquire)
    }

    fn extras(&self) -> impl Iterator<Item = &Extra<T>> {
        // SAFETY: an extra cell is freed only with the ring.
        let follow = |extra: *mut Extra<T>| unsafe { extra.as_ref() };
        iter::successors(follow(self.newest()), move |extra| follow(extra.older))
    }
}

impl<T> Drop for Spares<T> {
    #[inline]
    fn drop(&mut self) {
        let mut extra = self.extras.load(Relaxed);
        while !extra.is_null() {
            // SAFETY: `allocate_cell` made it with this layout, and no call is under way.
            unsafe {
                let older = (*extra).older;
                dealloc(extra.cast(), Layout::new::<Extra<T>>());
                extra = older;
            }
        }
    }
}

impl<T> Ring<T> {
    fn entries(&self) -> impl Iterator<Item = &AtomicU64> {
        let spares = &self.producers.spares;
        let extras = iter::once(spares).flat_map(Spares::extras);
        (self.capacity()..self.slots.len())
            // SAFETY: the index is below the length.
            .map(|index| unsafe { self.slots.word(index) })
            .chain([&spares.last_entry])
            .chain(extras.map(|extra| &extra.entry))
    }

    /// Scans the entries, again and again, until `visit` succeeds. A scan is in vain only if other
    /// calls have taken and given cells meanwhile.
    fn scan_until<R>(&self, mut visit: impl FnMut(&AtomicU64) -> Option<R>) -> R {
        loop {
            if let Some(found) = self.entries().find_map(&mut visit) {
                return found;
            }
        }
    }

    /// A vacant cell for the caller to own, unless other calls own them all.
    pub(super) fn take_spare(&self) -> Option<usize> {
        let available = &self.producers.spares.available;
        // Pairs with the increment in `give_spare`: the scan sees the entry that was counted.
        // Loom cannot see this: a scan that missed it would only be repeated.
        (available.fetch_update(Acquire, Relaxed, |count| count.checked_sub(1))).ok()?;
        Some(self.scan_until(|entry| {
            // Pairs with the CAS in `give_spare` or `exchange_spare`: the last owner has finished.
            let listed = entry.swap(VACANT, Acquire);
            (listed != VACANT).then(|| self.laps.cell(Link(listed)))
        }))
    }

    /// Gives up a vacant `cell` that the caller owns.
    pub(super) fn give_spare(&self, cell: usize) {
        self.scan_until(|entry| {
            // Pairs with whoever takes the cell: this thread's use of it comes before theirs.
            (entry.compare_exchange(VACANT, entry_for(cell), Release, Relaxed)).ok()
        });
        // Pairs with the decrement in `take_spare`.
        // Loom cannot see this: a scan that missed the entry would only be repeated.
        self.producers.spares.available.fetch_add(1, Release);
    }

    /// Gives up the vacant `cell` for `wanted`, if that is a spare. Returns whether it was.
    pub(super) fn exchange_spare(&self, cell: usize, wanted: usize) -> bool {
        let (cell, wanted) = (entry_for(cell), entry_for(wanted));
        self.entries().any(|entry| {
            // Orders the uses of both cells, as a `give_spare` and a `take_spare` would.
            // Loom cannot see this: the fence that stands for the next `SeqCst` access acquires too.
            entry.load(Relaxed) == wanted
                && (entry.compare_exchange(wanted, cell, AcqRel, Relaxed)).is_ok()
        })
    }

    /// A new cell for the caller to own. Returns `None` if a link could not name it, which takes
    /// more than 65,536 stalled calls.
    #[cold]
    pub(super) fn allocate_cell(&self) -> Option<usize> {
        let layout = Layout::new::<Extra<T>>();
        // SAFETY: the size is not zero.
        let extra = unsafe { alloc(layout) }.cast::<Extra<T>>();
        if extra.is_null() {
            handle_alloc_error(layout);
        }
        // SAFETY: the allocation is this thread's alone.
        unsafe {
            (&raw mut (*extra).entry).write(AtomicU64::new(VACANT));
            init_cell(&raw mut (*extra).cell);
        }
        let spares = &self.producers.spares;
        loop {
            let older = spares.newest();
            // SAFETY: an extra cell is freed only with the ring.
            let index = unsafe { older.as_ref() }.map_or(self.slots.len(), |older| older.index + 1);
            if !self.laps.can_name(index) {
                // SAFETY: it was never shared.
                unsafe { dealloc(extra.cast(), layout) };
                return None;
            }
            // SAFETY: it is not yet shared.
            unsafe { ((*extra).older, (*extra).index) = (older, index) };
            // Pairs with the load in `newest`.
            if (spares
                .extras
                .compare_exchange(older, extra, Release, Relaxed))
            .is_ok()
            {
                return Some(index);
            }
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn extra_cell(&self, index: usize) -> &Cell<T> {
        let mut extras = self.producers.spares.extras();
        let extra = extras.find(|extra| extra.index == index);
        &extra.expect("a cell is listed before it is named").cell
    }
}

#[cfg(all(test, loom))]
impl<T> Ring<T> {
    /// Runs `body` while stalled calls own all the spares.
    pub(crate) fn without_spares<R>(&self, body: impl FnOnce() -> R) -> R {
        let spares = Vec::from_iter(iter::from_fn(|| self.take_spare()));
        let result = body();
        spares.into_iter().for_each(|spare| self.give_spare(spare));
        result
    }

    /// Checks that no cell is lost or doubled. No call may be under way.
    pub(crate) fn assert_every_cell_has_one_owner(&self) {
        use super::link::{Position, State};

        let spares = &self.producers.spares;
        let listed = self.entries().map(|entry| entry.load(Relaxed));
        let listed = Vec::from_iter(listed.filter(|&entry| entry != VACANT).map(Link));
        assert_eq!(listed.len(), spares.available.load(Relaxed));

        let links = (0..self.capacity()).map(|slot| self.link(Position(Link::initial(slot).0)));
        let owners = links
            .filter(|link| link.state() != State::Bare)
            .chain(listed);
        let mut cells = Vec::from_iter(owners.map(|link| {
            assert!(matches!(link.state(), State::Free | State::Full));
            self.laps.cell(link)
        }));
        cells.sort_unstable();
        assert_eq!(
            cells,
            Vec::from_iter(0..self.slots.len() + spares.extras().count())
        );
    }
}
