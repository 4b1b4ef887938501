//! The memory for messages: cells that are named by number, and keep their address.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicPtr, AtomicU32, MODEL, UnsafeCell};
use crate::sys::cache::prefetch_for_write;

pub(super) type Cell<T> = UnsafeCell<MaybeUninit<T>>;

/// For a word that names a cell. No cell has this number, or its low half.
pub(super) const NO_CELL: u64 = u64::MAX;

/// Knows nothing of which cells hold a message, and drops none.
pub(super) struct Cells<T> {
    first: Box<[Cell<T>]>,
    /// The cells that are added later. Segment `n` has `2^n` of them, and is null until needed.
    segments: [AtomicPtr<Cell<T>>; u32::BITS as usize],
    count: AtomicU32,
}

/// Returns `None` if there is no memory.
fn vacant<T>(count: u32) -> Option<Box<[Cell<T>]>> {
    let mut cells = Vec::new();
    cells.try_reserve_exact(count as usize).ok()?;
    if MODEL {
        cells.resize_with(count as usize, || UnsafeCell::new(MaybeUninit::uninit()));
    }
    // SAFETY: there is room, and only loom's cells have anything to initialise.
    unsafe { cells.set_len(count as usize) };
    Some(cells.into_boxed_slice())
}

impl<T> Cells<T> {
    pub(super) fn new(count: u32) -> Option<Self> {
        Some(Self {
            first: vacant(count)?,
            segments: Default::default(),
            count: AtomicU32::new(count),
        })
    }

    /// The segment of an added cell, and its offset there.
    fn locate(&self, cell: u32) -> (usize, usize) {
        let ordinal = cell as usize - self.first.len() + 1;
        let segment = ordinal.ilog2() as usize;
        (segment, ordinal - (1 << segment))
    }

    /// # Safety
    ///
    /// The `new` or `add` that made `cell` happens before this call.
    #[inline]
    pub(super) unsafe fn get(&self, cell: u32) -> &Cell<T> {
        self.first.get(cell as usize).unwrap_or_else(|| {
            let (segment, offset) = self.locate(cell);
            // SAFETY: that `add` saw the segment, which lives as long as `self`.
            unsafe { &*self.segments[segment].load(Relaxed).add(offset) }
        })
    }

    /// Starts taking the first cache line of `cell`, unless that was added later.
    #[inline]
    pub(super) fn prefetch_for_write(&self, cell: u32) {
        if let Some(cell) = self.first.get(cell as usize) {
            prefetch_for_write(cell);
        }
    }

    /// Makes one more cell, unless there are `limit` already or there is no memory.
    #[cold]
    pub(super) fn add(&self, limit: u32) -> Option<u32> {
        let one_more = |count| (count < limit).then(|| count + 1);
        let cell = self.count.fetch_update(Relaxed, Relaxed, one_more).ok()?;
        let (segment, _) = self.locate(cell);
        let start = &self.segments[segment];
        // Partner: the exchange below, so that the segment is allocated before it is used.
        if start.load(Acquire).is_null() {
            let new = Box::into_raw(vacant::<T>(1 << segment)?);
            // Partner: the load above, and this exchange where it fails.
            let linked = start.compare_exchange(ptr::null_mut(), new.cast(), Release, Acquire);
            if linked.is_err() {
                // SAFETY: it came from a box, and was never shared.
                drop(unsafe { Box::from_raw(new) });
            }
        }
        Some(cell)
    }
}

impl<T> Drop for Cells<T> {
    fn drop(&mut self) {
        for (segment, start) in self.segments.iter().enumerate() {
            let start = start.load(Relaxed);
            if !start.is_null() {
                // SAFETY: `add` took it from a box of this length.
                drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(start, 1 << segment)) });
            }
        }
    }
}
