//! What consumers do in a node: read the link at `taken`, claim its items, and read their cells.

use core::ops::Range;
use core::ptr;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::{Node, Unaligned, note_read};
use crate::queue::link::{NodeLink, Position};
use crate::sync::MODEL;
use crate::sys::cache::prefetch;

impl Node<'_> {
    /// The position of the first item that no consumer has claimed, and the link there.
    #[inline(always)]
    pub(in crate::queue) fn front(self) -> (Position, NodeLink) {
        // Partner: `claim`.
        let first = Position(self.header().taken.load(SeqCst));
        // An item that spans two cache lines then costs one wait and not two. For a larger one
        // this would only hinder the writer.
        if 16 < self.item_size && self.item_size <= 128 {
            prefetch(self.cell(first.link_index()));
        }
        // SAFETY: `claim` moves `taken` only past filled links.
        (first, unsafe { self.link(first.link_index()) })
    }

    /// Gives the caller the items between two positions, unless `taken` has moved from the first.
    /// With `sole` there is no other consumer, so it has not.
    ///
    /// # Safety
    /// The caller found `taken` at `from`, and reached `to` from there over filled links.
    #[inline(always)]
    unsafe fn claim(self, from: Position, to: Position, sole: bool) -> bool {
        let taken = &self.header().taken;
        if sole {
            // Partner: `front`. Whoever counts these items as popped also sees them as pushed.
            // Loom cannot see this: a count that is too low is one that split batches could give.
            taken.store(to.0, Release);
            return true;
        }
        // Partner: `front`. Both are SeqCst so that a thread that pops and then reads a flag cannot
        // miss a thread that sets the flag and then counts the items.
        (taken.compare_exchange(from.0, to.0, SeqCst, Relaxed)).is_ok()
    }

    /// One attempt to claim the first item, whose cell it returns. If it fails, it returns the link
    /// that it found.
    ///
    /// # Safety
    /// With `sole`, there is no other consumer.
    #[inline(always)]
    pub(in crate::queue) unsafe fn claim_one(self, sole: bool) -> Result<usize, NodeLink> {
        let (first, link) = self.front();
        // With one cell, the new position does not depend on the link, so the claim need not wait for it.
        let (cell, after) = match link.only_cell() {
            Some(cell) => (cell, first.next_link()),
            None if link.count() == 0 => return Err(link),
            None => {
                let (cells, after) = first.advance(link, 1);
                (cells.start, after)
            }
        };
        // SAFETY: `first` was `taken`, and `after` lies one item further.
        match unsafe { self.claim(first, after, sole) } {
            true => Ok(cell),
            false => Err(link),
        }
    }

    /// Where the item of a claimed cell is to be read from. It is not aligned.
    ///
    /// # Safety
    /// The caller claimed the cell.
    #[inline(always)]
    unsafe fn claimed(self, cell: usize) -> *const u8 {
        if MODEL {
            // SAFETY: links name only cells that exist.
            note_read(unsafe { &self.cell_end(cell).access });
        }
        self.cell(cell)
    }

    /// Copies an item out of its cell.
    ///
    /// # Safety
    /// The node is for `T`s. The caller claimed the cell and has not read it yet.
    #[inline(always)]
    pub(in crate::queue) unsafe fn read<T>(self, cell: usize, out: *mut T) {
        // SAFETY: the caller's promises, and no other thread touches a claimed cell.
        unsafe {
            ptr::write(
                out as *mut Unaligned<T>,
                ptr::read(self.claimed(cell) as *const Unaligned<T>),
            )
        };
    }

    /// Moves up to `most` items to the array `out` with one claim, and says how many: none if
    /// another consumer was first.
    ///
    /// # Safety
    /// [`front`](Self::front) found an item at `from`, and `out` has room for `most`, which is not
    /// 0.
    #[inline(never)]
    pub(in crate::queue) unsafe fn take(
        self,
        from: Position,
        most: usize,
        mut out: *mut u8,
    ) -> usize {
        // SAFETY: `to` lies past filled links only. Links never change, so the second walk visits
        // the cells that the claim covered.
        unsafe {
            let to = self.walk(from, most, |_| ());
            if !self.claim(from, to, false) {
                return 0;
            }
            let count = to.items_before() - from.items_before();
            self.with_constant_size(
                #[inline(always)]
                |node| {
                    node.walk(from, count, |cells| {
                        for cell in cells {
                            ptr::copy_nonoverlapping(node.claimed(cell), out, node.item_size);
                            out = out.wrapping_add(node.item_size);
                        }
                    })
                },
            );
            count
        }
    }

    /// Visits the cells of up to `most` items from `position` on, and returns the position after them.
    ///
    /// # Safety
    /// The links before `position` are filled.
    #[inline(always)]
    unsafe fn walk(
        self,
        mut position: Position,
        mut most: usize,
        mut visit: impl FnMut(Range<usize>),
    ) -> Position {
        while most > 0 {
            // SAFETY: the caller's promise, and `position` moves only past filled links.
            let link = unsafe { self.link(position.link_index()) };
            if link.count() == 0 {
                break;
            }
            let cells;
            (cells, position) = position.advance(link, most);
            most -= cells.len();
            visit(cells);
        }
        position
    }
}
