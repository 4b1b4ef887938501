//! The memory for messages: cells that are named by number, and keep their address.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use crate::hazard::support::chunks::Chunks;
use crate::sync::{AtomicU32, MODEL, UnsafeCell};
use crate::sys::cache::prefetch_for_write;

pub(super) type Cell<T> = UnsafeCell<MaybeUninit<T>>;

/// For a word that names a cell. No cell has this number, or its low half.
pub(super) const NO_CELL: u64 = u64::MAX;

/// Knows nothing of which cells hold a message, and drops none.
pub(super) struct Cells<T> {
    first: Box<[Cell<T>]>,
    added: Chunks<Cell<T>, 1, { 1 << 31 }>,
    count: AtomicU32,
}

/// Returns `None` if there is no memory.
fn vacant<T>(count: usize) -> Option<Box<[Cell<T>]>> {
    let mut cells = Vec::new();
    cells.try_reserve_exact(count).ok()?;
    if MODEL {
        cells.resize_with(count, || UnsafeCell::new(MaybeUninit::uninit()));
    }
    // SAFETY: there is room, and only loom's cells have anything to initialise.
    unsafe { cells.set_len(count) };
    Some(cells.into_boxed_slice())
}

impl<T> Cells<T> {
    pub(super) fn new(count: u32) -> Option<Self> {
        Some(Self {
            first: vacant(count as usize)?,
            added: Chunks::new(u32::MAX),
            count: AtomicU32::new(count),
        })
    }

    /// The `new` or `add` that made `cell` happens before this call.
    #[inline]
    pub(super) fn get(&self, cell: u32) -> &Cell<T> {
        let added = || self.added.get(cell - self.first.len() as u32);
        (self.first.get(cell as usize).or_else(added)).expect("the cell has been made")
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
        (self.added).get_or_grow(cell - self.first.len() as u32, vacant)?;
        Some(cell)
    }
}
