//! A node while one thread owns it: allocating, building and freeing.

use alloc::alloc::handle_alloc_error;
use core::alloc::Layout;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;

use super::{CellEnd, Header, Node, note_write};
use crate::queue::link::NodeLink;
use crate::sync::{AtomicPtr, AtomicU32, MODEL, UnsafeCell, alloc, dealloc};

/// The bytes from one cell to the next. Items are only copied in and out, so they need no alignment.
#[inline(always)]
pub(in crate::queue) const fn cell_stride(item_size: usize) -> usize {
    const MASK: usize = align_of::<CellEnd>() - 1;
    (item_size + const { size_of::<CellEnd>() + MASK }) & !MASK
}

pub(in crate::queue) fn layout(item_size: usize, capacity: usize) -> Layout {
    // Checked, so that the offsets of the cells need not be.
    let cells = cell_stride(item_size).saturating_mul(capacity + 1);
    let size = cells.saturating_add(size_of::<Header>());
    Layout::from_size_align(size, align_of::<Header>()).expect("a node of these items is too large")
}

/// Allocates memory for one or more nodes.
pub(in crate::queue) fn allocate(layout: Layout) -> NonNull<Header> {
    assert!(layout.size() > 0);
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { alloc(layout) }.cast()).unwrap_or_else(|| handle_alloc_error(layout))
}

impl Node<'_> {
    /// Makes an empty node.
    ///
    /// # Safety
    /// `memory` has the [`layout`] of such a node, and no other thread can reach it.
    pub(in crate::queue) unsafe fn build(
        memory: NonNull<Header>,
        item_size: usize,
        capacity: usize,
    ) -> Self {
        // SAFETY: every write is inside the layout, at the offsets that the other methods read.
        unsafe {
            memory.write(Header {
                reserved: AtomicU32::new(0),
                hint: AtomicU32::new(0),
                capacity: (capacity as u32).into(),
                next: AtomicPtr::new(ptr::null_mut()),
                gap: [0; 56 - 2 * size_of::<usize>()],
                taken: AtomicU32::new(0),
                canary: UnsafeCell::new(()),
            });
            let node = Self::at(memory, item_size);
            if node.stride <= 64 && !MODEL {
                // Every cache line has a link, and an empty one is all zeroes.
                node.cell(0).write_bytes(0, node.stride * (capacity + 1));
                return node;
            }
            for next in 1..capacity + 2 {
                node.cell(next).cast::<CellEnd>().sub(1).write(CellEnd {
                    link: AtomicU32::new(NodeLink::EMPTY.0),
                    access: UnsafeCell::new(()),
                });
            }
            node
        }
    }

    /// Forgets the node's last use.
    ///
    /// # Safety
    /// It holds no items, and no other thread can reach it.
    pub(in crate::queue) unsafe fn clear(self) {
        note_write(&self.header().canary);
        // SAFETY: the caller's promise, and the memory is a node of this capacity.
        unsafe {
            Self::build(
                NonNull::new_unchecked(self.header),
                self.item_size,
                self.capacity(),
            )
        };
    }

    /// Makes the node start with a copy of so many items, or close the queue if there are none. The
    /// copy counts only once the node is linked.
    ///
    /// # Safety
    /// No other thread can reach the node. It is empty but for an earlier call of this, and the
    /// items fit in it.
    pub(in crate::queue) unsafe fn start_with(self, items: *const u8, count: usize) {
        let first = match count {
            0 => NodeLink::CLOSED,
            _ => NodeLink::to_cells(0, count),
        };
        // SAFETY: the caller's promises, so every cell is as good as reserved.
        unsafe {
            self.write_all(0..count, items);
            self.cell_end(0).link.store(first.0, Relaxed);
        }
        self.header().reserved.store(count as u32, Relaxed);
        self.header().hint.store(count as u32, Relaxed);
    }

    /// # Safety
    /// The node was allocated alone, and is never reached again.
    pub(in crate::queue) unsafe fn free(self) {
        note_write(&self.header().canary);
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.header.cast(), layout(self.item_size, self.capacity())) };
    }
}
