//! A place at one end of the list.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::SeqCst;

use crate::backoff::Backoff;
use crate::hazard::raw::Slot;
use crate::hazard::{AtomicTagged, Tagged, announce_and_validate};
use crate::queue::node::{Header, Node};
use crate::sync::fence;

/// The default one is at no node.
#[derive(Default)]
pub(in crate::queue) struct Cursor {
    /// The cursor's slot protects this node, which the head or tail may since have left.
    pub(in crate::queue) node: Option<NonNull<Header>>,
    /// How many items came before the node, wrapping.
    pub(in crate::queue) base: usize,
    /// The cells from `next_cell` up to `end_cell` are reserved and unused.
    pub(in crate::queue) next_cell: usize,
    pub(in crate::queue) end_cell: usize,
    /// The node's, once the cursor has a run.
    pub(in crate::queue) capacity: u16,
    /// No link before this one is empty.
    pub(in crate::queue) next_link: usize,
    /// Cells reserved since this cursor last wasted one, or fell behind the other producers.
    pub(in crate::queue) credit: u16,
    pub(in crate::queue) backoff: Backoff,
}

impl Cursor {
    #[inline]
    pub(in crate::queue) fn cells_left(&self) -> usize {
        self.end_cell - self.next_cell
    }
}

/// A cursor with its slot, for the length of one step of an operation.
///
/// Only `List::with_access` makes one. The call holds the slot, the queue's scans read it, and it
/// protects the cursor's node. What it holds has been fenced.
pub(in crate::queue) struct Access<'a> {
    pub(in crate::queue) cursor: &'a mut Cursor,
    pub(super) slot: &'a Slot,
    /// The head or the tail, whichever the cursor belongs to.
    pub(super) end: &'a AtomicTagged<Header>,
    pub(super) item_size: usize,
}

impl Access<'_> {
    /// The cursor and its node. They borrow from `self`, so the slot cannot change meanwhile.
    #[inline]
    pub(in crate::queue) fn node(&mut self) -> Option<(&mut Cursor, Node<'_>)> {
        // SAFETY: the slot protects the node, and changing it needs `&mut self`.
        let node = unsafe { Node::at(self.cursor.node?, self.item_size) };
        Some((self.cursor, node))
    }

    /// The cursor's node as the head or tail would name it, and likewise its successor `next`, given
    /// the number of items that it holds.
    pub(in crate::queue) fn step_to(&self, next: *mut Header, items: usize) -> [Tagged<Header>; 2] {
        let Cursor { node, base, .. } = *self.cursor;
        let node = node.map_or(core::ptr::null_mut(), NonNull::as_ptr);
        [(node, base), (next, base.wrapping_add(items))]
            .map(|(ptr, tag)| Tagged::new(ptr, tag as u64))
    }

    /// Moves the cursor to the node that is now at its end, if there is one.
    #[inline]
    pub(in crate::queue) fn attach(&mut self) {
        let announce = |address| {
            self.slot.set(address);
            // Partner: the fence in `List::unprotected`. If this one comes first, the scan sees the
            // address. If that one does, the next load sees that the node has been unlinked.
            fence(SeqCst);
        };
        // Partners: `List::move_head`, `List::move_tail` and `List::append`.
        let load = || self.end.load(SeqCst);
        let found =
            announce_and_validate(self.slot.own_address(), load, |it| it.ptr.addr(), announce);
        let wastes_cells = self.cursor.cells_left() > 0;
        *self.cursor = Cursor {
            node: NonNull::new(found.ptr),
            base: found.tag as usize,
            credit: if wastes_cells { 0 } else { self.cursor.credit },
            backoff: self.cursor.backoff,
            ..Cursor::default()
        };
    }
}
