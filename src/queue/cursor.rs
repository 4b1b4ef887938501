//! A place at one end of the list.
//!
//! A cursor's hazard stays on its node from call to call, so the fence is paid once a node and not
//! once an item. A producer's cursor also holds the *run* of cells that it has reserved.

use std::marker::PhantomData;
use std::ptr::NonNull;

use super::access::HazardSlot;
use super::contention::Contention;
use super::node::{Header, Node};
use crate::hazard::announce_and_validate;
use crate::sync::MODEL;

/// Small enough to share a cache line with its hazard and a few words more.
pub(super) struct Cursor {
    /// The cursor's hazard is on this node, which the head or tail may since have left.
    node: Option<NonNull<Header>>,
    /// Copies from the node's header, whose cache line consumers keep busy.
    base: u16,
    capacity: u16,
    /// The cells from `next_cell` up to `end_cell` are reserved and unused.
    pub(super) next_cell: u32,
    pub(super) end_cell: u32,
    /// No link before this one is empty.
    pub(super) next_link: u32,
    /// Cells reserved since this cursor last wasted one.
    pub(super) credit: u16,
    pub(super) contention: Contention,
    /// Calls made and batch items moved since a shared cursor was last sampled.
    pub(super) uses: u16,
}

// SAFETY: a cursor's node belongs to the queue, and not to any thread.
unsafe impl Send for Cursor {}

impl Cursor {
    pub(super) const DETACHED: Self = Self {
        node: None,
        base: 0,
        capacity: 0,
        next_cell: 0,
        end_cell: 0,
        next_link: 0,
        credit: 0,
        contention: Contention::NONE,
        uses: 0,
    };

    /// What the cursor's hazard holds: its node's address, or 0.
    #[inline]
    pub(super) fn key(&self) -> usize {
        self.node.map_or(0, |node| node.addr().get())
    }

    /// Pauses after a race for the node's item `lost_at`, and then asks which item others have reached:
    /// none if they have left the node.
    #[inline]
    pub(super) fn back_off(&mut self, lost_at: usize, reached: impl FnOnce() -> Option<usize>) {
        let clock = |index| self.items_before(index);
        self.contention = (self.contention).back_off(clock(lost_at), || reached().map(clock));
    }

    /// How many items came before the node's item `index`, wrapping.
    #[inline]
    pub(super) fn items_before(&self, index: usize) -> u16 {
        self.base.wrapping_add(index as u16)
    }

    #[inline]
    pub(super) fn cells_left(&self) -> usize {
        (self.end_cell - self.next_cell) as usize
    }

    /// # Safety
    /// The cursor is at a queue of `T`s that lives, and its hazard stays put, during `'a`.
    #[inline]
    pub(super) unsafe fn node<'a, T>(&self) -> Option<Node<'a, T>> {
        // SAFETY: the hazard keeps the node from being reused or freed, and `Guard::move_to`
        // stored its capacity.
        Some(unsafe { Node::with_capacity(self.node?, self.capacity.into()) })
    }

    /// The node, if the cursor has a reserved cell in it.
    ///
    /// # Safety
    /// As for [`node`](Self::node).
    #[inline]
    pub(super) unsafe fn node_with_cell<'a, T>(&self) -> Option<Node<'a, T>> {
        // SAFETY: the caller's promise, and a cursor without a node has no cells.
        (self.next_cell != self.end_cell).then(|| unsafe { self.node().unwrap_unchecked() })
    }
}

/// A cursor with its hazard, for the length of one step of an operation.
pub(super) struct Guard<'a, T> {
    pub(super) cursor: &'a mut Cursor,
    hazard: &'a HazardSlot,
    items: PhantomData<&'a T>,
}

impl<'a, T> Guard<'a, T> {
    /// # Safety
    /// The cursor is at a queue of `T`s that lives during `'a`. `hazard` is the cursor's own, the
    /// caller holds it, and that queue's scans read it.
    #[inline]
    pub(super) unsafe fn new(cursor: &'a mut Cursor, hazard: &'a HazardSlot) -> Self {
        Self {
            cursor,
            hazard,
            items: PhantomData,
        }
    }

    /// The cursor and its node. They borrow from the guard, so the hazard cannot move meanwhile.
    #[inline]
    pub(super) fn node(&mut self) -> Option<(&mut Cursor, Node<'_, T>)> {
        // SAFETY: the promise of `new`, and moving the hazard needs `&mut self`.
        let node = unsafe { self.cursor.node() }?;
        Some((self.cursor, node))
    }

    /// Moves the cursor to the node that `load` returns, if any.
    ///
    /// # Safety
    /// `load` acquires this queue's head or tail.
    #[inline]
    pub(super) unsafe fn move_to(&mut self, load: impl Fn() -> *mut Header) {
        let announce = |key| self.hazard.announce(key);
        let header = announce_and_validate(self.cursor.key(), load, <*mut _>::addr, announce);
        let Some(header) = NonNull::new(header) else {
            return;
        };
        // SAFETY: the node was still linked after the hazard was on it.
        let node = unsafe { Node::<T>::at(header) };
        let wastes_cells = self.cursor.cells_left() > 0;
        *self.cursor = Cursor {
            node: Some(header),
            base: node.base() as u16,
            capacity: node.capacity() as u16,
            credit: if wastes_cells { 0 } else { self.cursor.credit },
            uses: self.cursor.uses,
            contention: self.cursor.contention,
            ..Cursor::DETACHED
        };
    }

    /// Pauses after the first shared cursor was found held, if its holder keeps going. `catch_up`
    /// moves the cursor to its end of the queue, and returns an item's index in that node.
    #[inline]
    pub(super) fn back_off_from_holder(&mut self, catch_up: impl Fn(&mut Self) -> usize) {
        // A model has no pauses, and would only have more steps to interleave.
        if MODEL {
            return;
        }
        let clock = |guard: &mut Self| {
            let index = catch_up(guard);
            guard.cursor.items_before(index)
        };
        let (at, contention) = (clock(self), self.cursor.contention);
        self.cursor.contention = contention.back_off_from_holder(at, || clock(self));
    }

    /// Lets go of the node.
    #[inline]
    pub(super) fn detach(&mut self) {
        self.cursor.node = None;
        self.cursor.end_cell = self.cursor.next_cell;
        self.hazard.withdraw();
    }
}
