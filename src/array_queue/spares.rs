//! The cells that no link names, and no call owns.
//!
//! Each is listed in one *entry*, which has the form of a link, and whose lap rises with each change.
//!
//! | State | The entry |
//! |---|---|
//! | `Free` | lists a spare |
//! | `Bare` | is vacant |
//! | `Writing` | is kept by a forced push, which is sure to return one cell or another |
//!
//! A scan of the entries is not atomic, and could miss a cell that moves. But if two scans find the
//! same entries and no spare, there was none in between. Only then may a push allocate an *extra*
//! cell, which stays with the ring from then on.
//!
//! There is always a vacant entry for a cell that is given back. Every link but a `Bare` one
//! accounts for a cell, and only the tail can be `Bare`. So it takes one entry for each cell beyond
//! the capacity, and one more.

use alloc::alloc::handle_alloc_error;
use core::alloc::Layout;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::{iter, ptr};

use super::RawRing;
use super::link::{RingLink, State};
use super::slots::Word;
use crate::sync::{AtomicPtr, alloc, dealloc};

/// A vacant cell that a push owns.
pub(super) struct Spare<'a> {
    pub(super) cell: usize,
    /// Its entry and what that holds, if the push has kept it.
    kept: Option<(&'a Word, RingLink)>,
}

pub(super) struct Spares {
    /// The entry beyond those of the spare slots and of the extra cells.
    last_entry: Word,
    /// The newest extra cell. The list only grows.
    extras: AtomicPtr<Extra>,
}

/// The start of an extra cell's allocation.
struct Extra {
    older: *mut Extra,
    index: usize,
    entry: Word,
    cell: *mut u8,
    layout: Layout,
}

impl Spares {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            last_entry: Word::new(RingLink(0).with_state(State::Bare)),
            extras: AtomicPtr::new(ptr::null_mut()),
        }
    }

    /// The extra cells, newest first.
    fn extras(&self) -> impl Iterator<Item = &Extra> {
        // SAFETY: an extra cell is freed only with the ring.
        let at = |extra: *mut Extra| unsafe { extra.as_ref() };
        iter::successors(at(self.newest()), move |extra| at(extra.older))
    }

    fn newest(&self) -> *mut Extra {
        // Partner: the CAS in `add_spare`, so the fields of each extra cell are written.
        self.extras.load(Acquire)
    }

    #[cold]
    pub(super) fn use_extra_cell(&self, index: usize) -> *mut u8 {
        let extra = self.extras().find(|extra| extra.index == index);
        let extra = extra.expect("a cell is listed before it is named");
        extra.entry.use_cell();
        extra.cell
    }
}

impl Drop for Spares {
    #[inline]
    fn drop(&mut self) {
        let mut extra = self.extras.load(Relaxed);
        while !extra.is_null() {
            // SAFETY: `add_spare` made it with this layout, and no call is under way.
            unsafe {
                let older = (*extra).older;
                dealloc(extra.cast(), (*extra).layout);
                extra = older;
            }
        }
    }
}

impl RawRing {
    /// Visits the entries until `visit` returns true, and returns whether it did.
    #[inline(always)]
    fn any_entry<'a>(&'a self, mut visit: impl FnMut(&'a Word, RingLink) -> bool) -> bool {
        let mut visit = |entry: &'a Word| visit(entry, entry.link());
        for index in self.capacity()..self.slots.len {
            // SAFETY: the index is below the length.
            if visit(unsafe { &*self.slots.word(index) }) {
                return true;
            }
        }
        let spares = &self.spares;
        visit(&spares.last_entry) || spares.extras().any(|extra| visit(&extra.entry))
    }

    /// What an entry that holds `old` is changed to.
    #[inline]
    fn next_entry(&self, old: RingLink, state: State, cell: usize) -> RingLink {
        (self.laps.with_cell(self.laps.next_lap(old), cell)).with_state(state)
    }

    /// Takes a spare. A caller that will `keep` its entry returns a cell with no locked instruction.
    /// The error is a sum of the entries, which is the same for two scans only if none changed.
    #[inline(always)]
    pub(super) fn take_spare(&self, keep: bool) -> Result<Spare<'_>, u64> {
        let (mut spare, mut sum) = (None, 0_u64);
        self.any_entry(|entry, link| {
            let taken = self.next_entry(link, if keep { State::Writing } else { State::Bare }, 0);
            if link.state() == State::Free && entry.replace(link, taken) {
                let (cell, kept) = (self.laps.cell(link), keep.then_some((entry, taken)));
                spare = Some(Spare { cell, kept });
            }
            sum = sum.wrapping_add(link.0);
            spare.is_some()
        });
        spare.ok_or(sum)
    }

    /// Gives up the vacant `cell` in return for `spare`.
    #[inline]
    pub(super) fn return_spare(&self, spare: Spare<'_>, cell: usize) {
        match spare.kept {
            Some((entry, link)) => entry.set(self.next_entry(link, State::Free, cell)),
            None => self.give_spare(cell),
        }
    }

    /// Gives up a vacant `cell` that the caller owns.
    #[inline(never)]
    pub(super) fn give_spare(&self, cell: usize) {
        // A scan is in vain only if other calls have taken and given cells meanwhile.
        while !self.any_entry(|entry, link| {
            link.state() == State::Bare
                && entry.replace(link, self.next_entry(link, State::Free, cell))
        }) {}
    }

    /// Gives up the vacant `cell` for `wanted`, if that is a spare. Returns whether it was.
    pub(super) fn exchange_spare(&self, cell: usize, wanted: usize) -> bool {
        self.any_entry(|entry, link| {
            (link.state() == State::Free && self.laps.cell(link) == wanted)
                && entry.replace(link, self.next_entry(link, State::Free, cell))
        })
    }

    /// Allocates one more spare, unless another call does so meanwhile, or a link could not name it.
    /// That takes more than 65,536 stalled calls.
    #[cold]
    pub(super) fn add_spare(&self) {
        let older = self.spares.newest();
        // SAFETY: an extra cell is freed only with the ring.
        let index = unsafe { older.as_ref() }.map_or(self.slots.len, |older| older.index + 1);
        if !self.laps.can_name(index) {
            return;
        }
        let (layout, offset) = (Layout::new::<Extra>().extend(self.slots.item))
            .expect("two slots have been allocated at once");
        // SAFETY: the size is not zero.
        let extra = unsafe { alloc(layout) }.cast::<Extra>();
        if extra.is_null() {
            handle_alloc_error(layout);
        }
        let new = Extra {
            older,
            index,
            entry: Word::new(RingLink::initial(index)),
            cell: extra.cast::<u8>().wrapping_add(offset),
            layout,
        };
        // SAFETY: the allocation is this thread's alone.
        unsafe { extra.write(new) };
        let extras = &self.spares.extras;
        // Partner: the load in `newest`.
        if (extras.compare_exchange(older, extra, Release, Relaxed)).is_err() {
            // SAFETY: it was never shared.
            unsafe { dealloc(extra.cast(), layout) };
        }
    }
}

#[cfg(all(test, loom))]
impl RawRing {
    /// Runs `body` while stalled calls own all the spares.
    pub(crate) fn without_spares<R>(&self, body: impl FnOnce() -> R) -> R {
        let spares = Vec::from_iter(core::iter::from_fn(|| self.take_spare(false).ok()));
        let result = body();
        spares
            .into_iter()
            .for_each(|spare| self.give_spare(spare.cell));
        result
    }

    /// Checks that no cell is lost or doubled, and counts the extra ones. No call may be under way.
    pub(crate) fn assert_every_cell_has_one_owner(&self) -> usize {
        let place = |slot| self.place(super::link::Position(RingLink::initial(slot).0));
        let mut links = Vec::from_iter((0..self.capacity()).map(|slot| place(slot).word.link()));
        self.any_entry(|_, link| {
            links.push(link);
            false
        });
        let all = 0..links.len() - 1;
        links.retain(|link| link.state() != State::Bare);
        assert!((links.iter()).all(|link| matches!(link.state(), State::Free | State::Full)));
        let mut cells = Vec::from_iter(links.into_iter().map(|link| self.laps.cell(link)));
        cells.sort_unstable();
        assert_eq!(cells, Vec::from_iter(all));
        cells.len() - self.slots.len
    }
}
