//! The ring's one allocation: so many slots, each a word and a cell.
//!
//! The words of the first `capacity` slots are the links, and the others list the spare cells.
//!
//! A word lies just before its slot's cell, so that a small item shares its cache line. For items
//! aligned to more than 16 bytes that would waste too much, and all the words follow all the cells.

use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::link::RingLink;
use crate::sync::{AtomicU64, MODEL, UnsafeCell, alloc, dealloc};

const MOST_ALIGNED_BESIDE_A_WORD: usize = 16;

/// Holds a link.
pub(super) struct Word {
    bits: AtomicU64,
    /// Stands for the cell of the same slot in loom's checks, and otherwise has no size.
    cell: UnsafeCell<()>,
}

impl Word {
    #[inline]
    pub(super) fn new(link: RingLink) -> Self {
        Self {
            bits: AtomicU64::new(link.0),
            cell: UnsafeCell::new(()),
        }
    }

    #[inline(always)]
    pub(super) fn link(&self) -> RingLink {
        // Partner: the CAS in `replace`. A caller that has just announced itself with a `SeqCst`
        // write either sees that CAS here, or is seen by the thread that made it.
        RingLink(self.bits.load(SeqCst))
    }

    /// Changes the link, if it is still `old`.
    #[inline(always)]
    #[allow(
        clippy::redundant_pattern_matching,
        reason = "unoptimised, `is_ok` is a call"
    )]
    pub(super) fn replace(&self, old: RingLink, new: RingLink) -> bool {
        // Partner: itself, to hand a cell from each owner to the next. It is `SeqCst` for the sake
        // of callers that then look for waiters: see `link`.
        matches!(
            self.bits.compare_exchange(old.0, new.0, SeqCst, Relaxed),
            Ok(_)
        )
    }

    /// Changes a link that no other call can change.
    #[inline]
    pub(super) fn set(&self, link: RingLink) {
        // Partner: `replace`, by the next owner of the link's cell.
        self.bits.store(link.0, Release);
    }

    /// Tells loom that the caller now uses the cell of this word's slot.
    #[inline(always)]
    pub(super) fn use_cell(&self) {
        if MODEL {
            self.cell.with_mut(|_| ());
        }
    }
}

pub(super) struct Slots {
    words: *mut u8,
    cells: *mut u8,
    /// The distances from one word to the next, and from one cell to the next.
    strides: (usize, usize),
    pub(super) len: usize,
    pub(super) item: Layout,
    allocation: Layout,
}

impl Slots {
    /// Each word starts as a free link that names the cell beside it. Returns `None` if there is
    /// no memory for them.
    #[inline]
    pub(super) fn new(len: usize, item: Layout) -> Option<Self> {
        assert!(len != 0);
        let (first_word, first_cell, strides) = if item.align() > MOST_ALIGNED_BESIDE_A_WORD {
            let all_cells = item.size().checked_mul(len)?;
            (all_cells, 0, (size_of::<Word>(), item.size()))
        } else {
            let word = size_of::<Word>().next_multiple_of(item.align());
            let stride = (word + item.size()).next_multiple_of(align_of::<Word>());
            (0, word, (stride, stride))
        };
        let size = strides.0.checked_mul(len)?.checked_add(first_word)?;
        let allocation =
            Layout::from_size_align(size, item.align().max(align_of::<Word>())).ok()?;
        // SAFETY: there is a word, so the size is not zero.
        let start = NonNull::new(unsafe { alloc(allocation) })?.as_ptr();
        let slots = Self {
            words: start.wrapping_add(first_word),
            cells: start.wrapping_add(first_cell),
            strides,
            len,
            item,
            allocation,
        };
        for index in 0..len {
            // SAFETY: the slot is within the new allocation.
            unsafe { slots.word(index).write(Word::new(RingLink::initial(index))) };
        }
        Some(slots)
    }

    /// This pointer and the next are valid if `index` is below `len`.
    #[inline(always)]
    pub(super) fn word(&self, index: usize) -> *mut Word {
        self.words.wrapping_add(index * self.strides.0) as *mut Word
    }

    #[inline(always)]
    pub(super) fn cell(&self, index: usize) -> *mut u8 {
        self.cells.wrapping_add(index * self.strides.1)
    }
}

impl Drop for Slots {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout, and it starts with a word or a cell.
        unsafe { dealloc(self.words.min(self.cells), self.allocation) };
    }
}
