//! The consumer's side: read the link at `taken`, then claim its items in one step.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::access::{Access, Caller, Cursor, KeptCursor};
use super::link::{Link, Position};
use super::list::{End, List};
use super::node::{Header, Node};
use crate::backoff::Backoff;
use crate::hazard::raw::Guest;
use crate::outcome::Popped;

/// Why a pop finds nothing, if the link at `taken` names no item.
#[inline(always)]
pub(super) fn vacancy(link: Link) -> Option<Popped> {
    match link {
        Link::EMPTY | Link::SEALED => Some(Popped::Empty),
        Link::CLOSED => Some(Popped::Closed),
        _ => None,
    }
}

/// What a fast path did.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Popped,
    Empty,
    /// The answer is not in its node, or another consumer was first.
    Undecided,
}

/// What the slow path finds at the head.
enum Front {
    Visited(usize),
    Vacant {
        why: Popped,
        popped: usize,
    },
    /// The call unlinked this drained node. It is retired with no cursor in use, since that may free.
    Unlinked(NonNull<Header>),
}

impl KeptCursor {
    /// The fast path with a lease: pops from its cursor's node.
    ///
    /// # Safety
    /// The caller holds the lease, which is of a front end. Otherwise as for [`pop_in`].
    #[inline(always)]
    pub(super) unsafe fn pop<T>(&self, out: *mut T, sole: bool) -> Outcome {
        // SAFETY: the caller's promises, and the lease's slot protects its node.
        unsafe {
            match self.cursor.with(|cursor| (*cursor).node) {
                Some(header) => pop_in(Node::at(header, size_of::<T>()), out, sole),
                None => Outcome::Undecided,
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
    pub(super) unsafe fn pop_as_guest<T>(&self, out: *mut T) -> Outcome {
        // Partner: the CAS in `append`. Before the first push, this load decides.
        let likely = self.head.load_pointer(SeqCst);
        if likely.is_null() {
            return Outcome::Empty;
        }
        let Some((mut guest, header)) = self.borrow_slot_at(End::Front, likely) else {
            return Outcome::Undecided;
        };
        // SAFETY: the caller's promise, and the guest protects the node.
        let outcome = unsafe { pop_in(Node::at(header, size_of::<T>()), out, false) };
        match guest.with_notes(|notes| notes.usage.count_call()) {
            true => self.finish_pop_as_guest(guest, outcome),
            false => outcome,
        }
    }

    /// The outcome passes through, so that the fast path ends in a tail call and saves no registers,
    /// which its locked instructions would have to wait for.
    #[cold]
    #[inline(never)]
    fn finish_pop_as_guest(&self, guest: Guest<'_>, outcome: Outcome) -> Outcome {
        self.sample_call(guest, End::Front, true);
        core::hint::black_box(outcome)
    }

    /// The fast path for the queue's only user, who needs no slot and no locked instruction.
    ///
    /// # Safety
    /// As for [`pop`](Self::pop).
    #[inline(always)]
    pub(super) unsafe fn pop_exclusively<T>(&mut self, out: *mut T) -> Outcome {
        match NonNull::new(self.head.load_pointer(Relaxed)) {
            // SAFETY: the caller's promise, and no other call can retire the node or claim its items.
            Some(header) => unsafe { pop_in(Node::at(header, size_of::<T>()), out, true) },
            None => Outcome::Empty,
        }
    }

    /// Whether the first push is yet to come, which takes no slot to tell.
    #[inline(always)]
    pub(super) fn is_unused(&self) -> bool {
        // Partner: the CAS in `append`.
        self.head.load_pointer(SeqCst).is_null()
    }

    /// The slow path. Moves one or more items to the start of `out`, with one claim, and says how many.
    ///
    /// # Safety
    /// `out` has room for `most` of this queue's items, which is not 0. `caller` is true of the
    /// front end.
    #[inline(never)]
    pub(super) unsafe fn pop(
        &self,
        caller: Caller<'_>,
        out: *mut u8,
        most: usize,
    ) -> Result<usize, Popped> {
        let take = |cursor: &mut Cursor, node: Node<'_>, first: Position| {
            // SAFETY: the caller's promises, and `at_front` found an item there.
            let count = unsafe { node.take(first, most, out) }?;
            // The fast path records nothing. So a call that it left here, after a lost race, finds
            // a conflict.
            if cursor
                .backoff
                .record(node.position(first.items_before()), count as u32)
            {
                back_off(node, &mut cursor.backoff);
            }
            Some(count)
        };
        // SAFETY: the caller's promise, and `take` touches only the cursor and the node.
        unsafe { self.at_front(caller, take) }.map_err(|(why, _)| why)
    }

    /// Calls `visit` with the position of the first item, until it returns something. If there is
    /// no item, says why, and how many have been popped.
    ///
    /// # Safety
    /// `caller` is true of the front end. `visit` does not allocate, and runs no user code.
    #[inline]
    pub(super) unsafe fn at_front(
        &self,
        caller: Caller<'_>,
        mut visit: impl FnMut(&mut Cursor, Node<'_>, Position) -> Option<usize>,
    ) -> Result<usize, (Popped, usize)> {
        if self.is_unused() {
            return Err((Popped::Empty, 0));
        }
        loop {
            // SAFETY: the caller's promises, and `find_front` leaves freeing to this loop.
            let front = unsafe {
                self.with_access(End::Front, caller, |access| {
                    self.find_front(access, &mut visit)
                })
            };
            match front.expect("it may allocate") {
                Front::Visited(result) => return Ok(result),
                Front::Vacant { why, popped } => return Err((why, popped)),
                // SAFETY: `taken` had reached the node's end, and this thread moved the head.
                Front::Unlinked(node) => unsafe { self.pool.retire(self, node) },
            }
        }
    }

    #[inline]
    fn find_front(
        &self,
        access: &mut Access<'_>,
        visit: &mut impl FnMut(&mut Cursor, Node<'_>, Position) -> Option<usize>,
    ) -> Front {
        loop {
            let (cursor, node) = access.node().expect("the queue has been used");
            let (first, link) = node.front();
            let Some(why) = vacancy(link) else {
                match visit(cursor, node, first) {
                    Some(result) => return Front::Visited(result),
                    None => continue,
                }
            };
            let next = if link == Link::SEALED {
                node.next()
            } else {
                core::ptr::null_mut()
            };
            if next.is_null() {
                let popped = cursor.base.wrapping_add(first.items_before());
                return Front::Vacant { why, popped };
            }
            if let Some(unlinked) = self.leave_drained(access, next, first.items_before()) {
                return Front::Unlinked(unlinked);
            }
        }
    }

    /// Moves the cursor on from a node that held so many items. Returns it if this call unlinked it.
    #[cold]
    #[inline(never)]
    fn leave_drained(
        &self,
        access: &mut Access<'_>,
        next: *mut Header,
        items: usize,
    ) -> Option<NonNull<Header>> {
        let [from, to] = access.step_to(next, items);
        let unlinked = self.move_head(from, to);
        access.attach();
        NonNull::new(from.ptr).filter(|_| unlinked)
    }
}

/// One attempt to move the node's first item to `out`.
///
/// # Safety
/// `out` has room for an item. With `sole`, there is no other consumer.
#[inline(always)]
unsafe fn pop_in<T>(node: Node<'_>, out: *mut T, sole: bool) -> Outcome {
    // SAFETY: the caller's promises, and the claim makes the cell this call's.
    unsafe {
        match node.claim_one(sole) {
            Ok(cell) => node.read(cell, out),
            Err(Link::EMPTY) => return Outcome::Empty,
            Err(_) => return Outcome::Undecided,
        }
    }
    Outcome::Popped
}

#[cold]
#[inline(never)]
fn back_off(node: Node<'_>, backoff: &mut Backoff) {
    backoff.after_conflict(|| {
        let (first, link) = node.front();
        (link != Link::SEALED).then(|| node.position(first.items_before()))
    });
}
