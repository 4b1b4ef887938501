//! The ring's one allocation: so many slots, each a word and a cell.
//!
//! The words of the first `capacity` slots are the links, and the others list the spare cells.
//!
//! A word lies just before its slot's cell, so that a small item shares its cache line. For items
//! aligned to more than 16 bytes that would waste too much, and all the words follow all the cells.

use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::link::Link;
use crate::sync::{AtomicU64, MODEL, UnsafeCell, alloc, dealloc};

/// Holds a link.
pub(super) struct Word {
    bits: AtomicU64,
    /// Stands for the cell of the same slot in loom's checks, and otherwise has no size.
    cell: UnsafeCell<()>,
}

impl Word {
    pub(super) fn new(link: Link) -> Self {
        Self {
            bits: AtomicU64::new(link.0),
            cell: UnsafeCell::new(()),
        }
    }

    #[inline(always)]
    pub(super) fn link(&self) -> Link {
        // Partner: the CAS in `replace`. A caller that has just announced itself with a `SeqCst`
        // write either sees that CAS here, or is seen by the thread that made it.
        Link(self.bits.load(SeqCst))
    }

    /// Changes the link, if it is still `old`.
    #[inline(always)]
    pub(super) fn replace(&self, old: Link, new: Link) -> bool {
        // Partner: itself, to hand a cell from each owner to the next. It is `SeqCst` for the sake
        // of callers that then look for waiters: see `link`.
        (self.bits.compare_exchange(old.0, new.0, SeqCst, Relaxed)).is_ok()
    }

    /// Changes a link that no other call can change.
    #[inline]
    pub(super) fn set(&self, link: Link) {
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
    word_stride: usize,
    cells: *mut u8,
    cell_stride: usize,
    len: usize,
    item: Layout,
    start: NonNull<u8>,
    layout: Layout,
}

impl Slots {
    /// Each word starts as a free link that names the cell beside it. Returns `None` if there is
    /// no memory for them.
    #[inline]
    pub(super) fn new(len: usize, item: Layout) -> Option<Self> {
        assert!(len != 0);
        let word = Layout::new::<Word>();
        let (slot, cell_in_slot) = word.extend(item).ok()?;
        let slot = slot.pad_to_align();
        let (first_word, word_stride, first_cell, cell_stride) = match item.align() {
            ..=16 => (0, slot.size(), cell_in_slot, slot.size()),
            _ => (item.size().checked_mul(len)?, word.size(), 0, item.size()),
        };
        let size = word_stride.checked_mul(len)?.checked_add(first_word)?;
        let layout = Layout::from_size_align(size, slot.align()).ok()?;
        // SAFETY: there is a word, so the size is not zero.
        let start = NonNull::new(unsafe { alloc(layout) })?;
        let slots = Self {
            words: start.as_ptr().wrapping_add(first_word),
            word_stride,
            cells: start.as_ptr().wrapping_add(first_cell),
            cell_stride,
            len,
            item,
            start,
            layout,
        };
        for index in 0..len {
            // SAFETY: the slot is within the new allocation.
            unsafe { slots.word(index).write(Word::new(Link::initial(index))) };
        }
        Some(slots)
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn item(&self) -> Layout {
        self.item
    }

    /// The pointer is valid if `index` is below `len`.
    #[inline(always)]
    pub(super) fn word(&self, index: usize) -> *mut Word {
        self.words.wrapping_add(index * self.word_stride) as _
    }

    /// The pointer is valid if `index` is below `len`.
    #[inline(always)]
    pub(super) fn cell(&self, index: usize) -> *mut u8 {
        self.cells.wrapping_add(index * self.cell_stride)
    }

    /// Like `cell`, for its owner, who is about to use it.
    ///
    /// # Safety
    /// `index` must be below `len`.
    #[inline(always)]
    pub(super) unsafe fn use_cell(&self, index: usize) -> *mut u8 {
        if MODEL {
            // SAFETY: the caller's promise.
            unsafe { (*self.word(index)).use_cell() };
        }
        self.cell(index)
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) };
    }
}
