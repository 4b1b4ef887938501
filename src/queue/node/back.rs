//! What producers do in a node: reserve cells, write them, and publish them in a link.

use core::ops::Range;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::{Node, Unaligned, note_write};
use crate::queue::link::NodeLink;
use crate::sync::MODEL;
use crate::sys::cache::prefetch_for_write;

/// How far ahead of its writes a producer with a run asks for cache lines.
const PREFETCH_BYTES: usize = 256;

impl Node<'_> {
    /// Gives the caller up to `count` cells of its own; none if the node has run out. With
    /// `exclusive`, no other call is under way.
    #[inline(always)]
    pub(in crate::queue) fn reserve(self, count: usize, exclusive: bool) -> Range<usize> {
        let reserved = &self.header().reserved;
        let first = if exclusive {
            let first = reserved.load(Relaxed);
            reserved.store(first + count as u32, Relaxed);
            first as usize
        } else {
            reserved.fetch_add(count as u32, Relaxed) as usize
        };
        // Only now, or its cache line would be fetched twice: to share, and then to own.
        let capacity = self.capacity();
        if first >= capacity {
            // However many pushes are refused here, the counter then never wraps.
            reserved.store(capacity as u32, Relaxed);
            return 0..0;
        }
        first..capacity.min(first + count)
    }

    /// The index of a link before which all are filled.
    #[inline(always)]
    pub(in crate::queue) fn hint(self) -> usize {
        // Partner: `set_hint`. The links that the hint skips are then seen as filled.
        self.header().hint.load(Acquire) as usize
    }

    /// # Safety
    /// All the links before `index` are filled.
    #[inline(always)]
    pub(in crate::queue) unsafe fn set_hint(self, index: usize) {
        // Partner: `hint`.
        self.header().hint.store(index as u32, Release);
    }

    /// Copies an item bit for bit to a cell.
    ///
    /// # Safety
    /// The node is for `T`s. The caller reserved the cell and has not published it.
    #[inline(always)]
    pub(in crate::queue) unsafe fn write<T>(self, cell: usize, item: *const T) {
        // SAFETY: `reserve` gives out only cells that exist, and no other thread touches them.
        unsafe {
            if MODEL {
                note_write(&self.cell_end(cell).access);
            }
            ptr::write(
                self.cell(cell) as *mut Unaligned<T>,
                ptr::read(item as *const Unaligned<T>),
            );
        }
    }

    /// Like [`write`](Self::write), from an array of the node's items.
    ///
    /// # Safety
    /// As for `write`, for each of the cells.
    #[inline(never)]
    pub(in crate::queue) unsafe fn write_all(self, cells: Range<usize>, mut items: *const u8) {
        self.with_constant_size(
            #[inline(always)]
            |node| {
                for cell in cells {
                    // SAFETY: as in `write`.
                    unsafe {
                        if MODEL {
                            note_write(&node.cell_end(cell).access);
                        }
                        ptr::copy_nonoverlapping(items, node.cell(cell), node.item_size);
                    }
                    items = items.wrapping_add(node.item_size);
                }
            },
        );
    }

    /// Starts taking the cache lines some way past `cell`. A consumer's own prefetching takes them,
    /// and each would then stall a CAS.
    #[inline(always)]
    pub(in crate::queue) fn prefetch_past(self, cell: usize) {
        prefetch_for_write(self.cell(cell).wrapping_add(PREFETCH_BYTES));
    }

    /// Fills the link at `index`, or returns what it is filled with.
    ///
    /// # Safety
    /// All the links before `index` are filled. If `link` names cells, the caller reserved and
    /// wrote them, and has not published them. With `sole`, the link is empty and there is no other
    /// producer.
    #[inline(always)]
    pub(in crate::queue) unsafe fn publish(
        self,
        index: usize,
        link: NodeLink,
        sole: bool,
    ) -> Result<(), NodeLink> {
        // SAFETY: the caller's promise.
        let word = unsafe { &self.cell_end(index).link };
        if sole {
            debug_assert_eq!(word.load(Relaxed), NodeLink::EMPTY.0);
            // Partner: `link`, which acquires the cells.
            word.store(link.0, Release);
            return Ok(());
        }
        // Partner: `link`, which acquires the cells. Both are SeqCst so that a thread that pushes
        // to one queue and then pops another cannot miss a thread that does the reverse. So is a
        // failure, after which the caller fills a later link, which must not be seen without this one.
        // Loom cannot see this: the failure's fence would be the one that the next attempt brings.
        match word.compare_exchange(NodeLink::EMPTY.0, link.0, SeqCst, SeqCst) {
            Ok(_) => Ok(()),
            Err(found) => Err(NodeLink(found)),
        }
    }

    /// Fills the first empty link from `index` on, and says which. Fails if the node ends first.
    ///
    /// # Safety
    /// As for [`publish`](Self::publish).
    #[inline]
    pub(in crate::queue) unsafe fn publish_from(
        self,
        mut index: usize,
        link: NodeLink,
    ) -> Option<usize> {
        // A load before the CAS would fetch each cache line twice: to share, and then to own.
        loop {
            // SAFETY: the caller's promise, and `index` moves only past filled links.
            match unsafe { self.publish(index, link, false) } {
                Ok(()) => return Some(index),
                Err(found) if found.count() == 0 => return None,
                Err(found) => index += found.count(),
            }
        }
    }

    /// The first link that holds no items, and its index.
    ///
    /// # Safety
    /// All the links before `from` hold items.
    #[inline]
    pub(in crate::queue) unsafe fn find_end(self, from: usize) -> (usize, NodeLink) {
        let mut index = from.max(self.hint());
        loop {
            // SAFETY: the caller's promise and the hint's, and `index` moves only past filled links.
            match unsafe { self.link(index) } {
                link if link.count() == 0 => return (index, link),
                link => index += link.count(),
            }
        }
    }
}
