//! The consumer's side: read the link at `taken`, then claim its items in one step.
//!
//! A fast path gives `None` if the answer is not in its node, or another consumer was first.

use core::ops::ControlFlow;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::access::{Access, Caller, KeptCursor};
use super::link::NodeLink;
use super::list::{End, List};
use super::node::{Header, Node};
use crate::outcome::Popped;

/// What the slow path found at the front.
pub(super) struct Front {
    /// The link at `taken`.
    pub(super) link: NodeLink,
    /// How many items had been popped before, wrapping.
    pub(super) popped: usize,
    /// How many this call moved.
    pub(super) moved: usize,
}

impl KeptCursor {
    /// The fast path with a lease: pops from its cursor's node.
    ///
    /// # Safety
    /// The caller holds the lease, which is of a front end. Otherwise as for [`pop_in`].
    #[inline(always)]
    pub(super) unsafe fn pop<T>(&self, out: *mut T, sole: bool) -> Option<Popped> {
        // SAFETY: the caller's promises, and the lease's slot protects its node.
        unsafe {
            match self.cursor.with(|cursor| (*cursor).node) {
                Some(header) => pop_in(Node::at(header, size_of::<T>()), out, sole),
                None => None,
            }
        }
    }
}

impl List {
    /// The fast path without a lease: pops from the node at the head.
    ///
    /// # Safety
    /// As for [`pop`](Self::pop).
    #[inline(never)]
    pub(super) unsafe fn pop_as_guest<T>(&self, out: *mut T) -> Option<Popped> {
        // Partner: the CAS in `append`. Before the first push, this load decides.
        let likely = self.head.load_pointer(SeqCst);
        if likely.is_null() {
            return Some(Popped::Empty);
        }
        let (guest, header) = self.borrow_slot_at(End::Front, likely)?;
        // SAFETY: the caller's promise, and the guest protects the node.
        let outcome = unsafe { pop_in(Node::at(header, size_of::<T>()), out, false) };
        self.end_call(guest, End::Front, true);
        outcome
    }

    /// The fast path for the queue's only user, who needs no slot and no locked instruction.
    ///
    /// # Safety
    /// As for [`pop`](Self::pop).
    #[inline(always)]
    pub(super) unsafe fn pop_exclusively<T>(&mut self, out: *mut T) -> Option<Popped> {
        match NonNull::new(self.head.load_pointer(Relaxed)) {
            // SAFETY: the caller's promise, and no other call can retire the node or claim its items.
            Some(header) => unsafe { pop_in(Node::at(header, size_of::<T>()), out, true) },
            None => Some(Popped::Empty),
        }
    }

    /// The slow path. Moves up to `most` items to the start of `out`, with one claim. With a `most`
    /// of 0 it only looks.
    ///
    /// # Safety
    /// `out` has room for `most` of this queue's items. `caller` is true of the front end.
    #[inline(never)]
    pub(super) unsafe fn pop(&self, caller: Caller<'_>, out: *mut u8, most: usize) -> Front {
        // Partner: the CAS in `append`. Before the first push, this load decides.
        if self.head.load_pointer(SeqCst).is_null() {
            return Front {
                link: NodeLink::EMPTY,
                popped: 0,
                moved: 0,
            };
        }
        loop {
            // SAFETY: the caller's promises, and `take_first` leaves freeing to this loop.
            let step = unsafe {
                self.with_access(End::Front, caller, |access| {
                    self.take_first(access, out, most)
                })
            };
            match step.expect("it may allocate") {
                ControlFlow::Break(front) => return front,
                // SAFETY: `taken` had reached the node's end, and this thread moved the head.
                ControlFlow::Continue(unlinked) => unsafe { self.pool.retire(self, unlinked) },
            }
        }
    }

    /// Pops, unless it first unlinks a drained node. It then returns that, to be retired with no
    /// cursor in use, since that may free.
    ///
    /// # Safety
    /// As for [`pop`](Self::pop).
    #[inline]
    unsafe fn take_first(
        &self,
        access: &mut Access<'_>,
        out: *mut u8,
        most: usize,
    ) -> ControlFlow<Front, NonNull<Header>> {
        loop {
            let (cursor, node) = access.node().expect("the queue has been used");
            let (first, link) = node.front();
            let (index, next) = (first.items_before(), node.next_after(link));
            if !next.is_null() {
                let [from, to] = access.step_to(next, index);
                let has_unlinked = self.move_head(from, to);
                access.attach();
                match NonNull::new(from.ptr) {
                    Some(drained) if has_unlinked => return ControlFlow::Continue(drained),
                    _ => continue,
                }
            }
            let (popped, mut moved) = (cursor.base.wrapping_add(index), 0);
            if link.count() > 0 && most > 0 {
                // SAFETY: the caller's promise, and there is an item at `first`.
                moved = unsafe { node.take(first, most, out) };
                if moved == 0 {
                    continue;
                }
                // The fast path records nothing. So a call that it left here, after a lost race,
                // finds a conflict.
                if cursor.backoff.record(node.position(index), moved as u32) {
                    cursor.backoff.after_conflict(|| {
                        let (first, link) = node.front();
                        (link != NodeLink::SEALED).then(|| node.position(first.items_before()))
                    });
                }
            }
            return ControlFlow::Break(Front {
                link,
                popped,
                moved,
            });
        }
    }
}

/// One attempt to move the node's first item to `out`.
///
/// # Safety
/// `out` has room for an item. With `sole`, there is no other consumer.
#[inline(always)]
unsafe fn pop_in<T>(node: Node<'_>, out: *mut T, sole: bool) -> Option<Popped> {
    // SAFETY: the caller's promises, and the claim makes the cell this call's.
    unsafe {
        match node.claim_one(sole) {
            Ok(cell) => node.read(cell, out),
            Err(NodeLink::EMPTY) => return Some(Popped::Empty),
            Err(NodeLink::CLOSED) => return Some(Popped::Closed),
            Err(_) => return None,
        }
    }
    Some(Popped::Done)
}
