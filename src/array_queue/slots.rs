//! The ring's one allocation: so many slots, each a word and a cell.
//!
//! The words of the first `capacity` slots are the links, and the others list the spare cells.
//!
//! A word lies just before its slot's cell, so that a small item shares its cache line. For items
//! aligned to more than 16 bytes that would waste too much, and all the words follow all the cells.

use core::alloc::Layout;
use core::mem::{MaybeUninit, offset_of};
use core::ptr::NonNull;

use super::link::Link;
use crate::sync::{AtomicU64, UnsafeCell, alloc, dealloc};

pub(super) type Cell<T> = UnsafeCell<MaybeUninit<T>>;

/// Makes a cell in place, so that a large one never passes through the stack.
///
/// # Safety
/// `cell` must be valid for writes.
#[inline]
pub(super) unsafe fn init_cell<T>(cell: *mut Cell<T>) {
    // Only loom's cells have anything to initialize.
    #[cfg(all(test, loom))]
    // SAFETY: the caller's promise.
    unsafe {
        cell.write(UnsafeCell::new(MaybeUninit::uninit()));
    }
    let _ = cell;
}

#[repr(C)]
struct Slot<T> {
    word: AtomicU64,
    cell: Cell<T>,
}

pub(super) struct Slots<T> {
    start: NonNull<Slot<T>>,
    len: usize,
}

impl<T> Slots<T> {
    const INTERLEAVED: bool = align_of::<T>() <= 16;

    fn layout(len: usize) -> Option<Layout> {
        if Self::INTERLEAVED {
            return Layout::array::<Slot<T>>(len).ok();
        }
        let words = Layout::array::<AtomicU64>(len).ok()?;
        Some(Layout::array::<Cell<T>>(len).ok()?.extend(words).ok()?.0)
    }

    /// Each word starts as a free link that names the cell beside it. Returns `None` if there is
    /// no memory for them.
    #[inline]
    pub(super) fn new(len: usize) -> Option<Self> {
        assert!(len != 0);
        // SAFETY: there is a word, so the size is not zero.
        let start = NonNull::new(unsafe { alloc(Self::layout(len)?) })?.cast();
        let slots = Self { start, len };
        for index in 0..len {
            // SAFETY: the slot is within the new allocation.
            unsafe {
                (slots.word_pointer(index)).write(AtomicU64::new(Link::initial(index).0));
                init_cell(slots.cell_pointer(index));
            }
        }
        Some(slots)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn word_pointer(&self, index: usize) -> *mut AtomicU64 {
        if Self::INTERLEAVED {
            self.start.as_ptr().wrapping_add(index).cast()
        } else {
            (self.cell_pointer(self.len).cast::<AtomicU64>()).wrapping_add(index)
        }
    }

    #[inline]
    pub(super) fn cell_pointer(&self, index: usize) -> *mut Cell<T> {
        if Self::INTERLEAVED {
            let slot = self.start.as_ptr().wrapping_add(index);
            slot.wrapping_byte_add(offset_of!(Slot<T>, cell)).cast()
        } else {
            self.start.as_ptr().cast::<Cell<T>>().wrapping_add(index)
        }
    }

    /// # Safety
    /// `index` must be below `len`.
    #[inline]
    pub(super) unsafe fn word(&self, index: usize) -> &AtomicU64 {
        debug_assert!(index < self.len);
        // SAFETY: the caller's promise, and `new` wrote it.
        unsafe { &*self.word_pointer(index) }
    }

    /// # Safety
    /// `index` must be below `len`.
    #[inline]
    pub(super) unsafe fn cell(&self, index: usize) -> &Cell<T> {
        debug_assert!(index < self.len);
        // SAFETY: the caller's promise, and a cell is valid whatever its bytes.
        unsafe { &*self.cell_pointer(index) }
    }
}

impl<T> Drop for Slots<T> {
    fn drop(&mut self) {
        let layout = Self::layout(self.len).expect("`new` has worked it out before");
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.start.as_ptr().cast(), layout) };
    }
}
