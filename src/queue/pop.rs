//! The consumer's side: read the link at the cursor, then claim its items with one CAS.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::Queue;
use super::link::{Cursor, Link};
use super::node::{Blank, Header, Node};
use super::seat::{Seat, Sitting};
use super::seating::End;
use crate::hazard::Tagged;

/// Why a pop found nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vacant {
    Empty,
    /// Closed, and drained.
    Closed,
}

/// What a consumer finds at the head.
enum Front<R> {
    Items(R),
    Vacant {
        why: Vacant,
        popped: usize,
    },
    /// The consumer unlinked this drained node. It is retired with no node held, since that may free.
    Unlinked(NonNull<Header>),
}

impl<T> Queue<T> {
    /// Pops one item. With `ALONE`, no other thread has the queue.
    #[inline(always)]
    pub(super) fn take_one<const ALONE: bool, R>(
        &self,
        found: impl FnOnce(T) -> R,
        vacant: impl FnOnce(Vacant) -> R,
    ) -> R {
        // SAFETY: the node is not used once the item has been read.
        if let Some((seat, node)) = unsafe { self.seating.seated(End::Head) } {
            let cursor = node.taken();
            node.expect_item(cursor.link_index());
            let link = node.link(cursor.link_index());
            if link.count() > 0 {
                let (cells, after) = cursor.advance(link, 1);
                if node.claim::<ALONE>(cursor, after) {
                    // SAFETY: the claim made the cell this thread's.
                    return found(unsafe { node.take(cells.start) });
                }
                stand_back(seat, node, cursor);
            } else if link == Link::EMPTY {
                return vacant(Vacant::Empty);
            }
        }
        let mut value = MaybeUninit::uninit();
        match self.take(slice::from_mut(&mut value)) {
            // SAFETY: an item was moved there.
            Ok(_) => found(unsafe { value.assume_init_read() }),
            Err(why) => vacant(why),
        }
    }

    /// Moves one or more items to the start of `out`, with one CAS, and says how many.
    #[inline(never)]
    pub(super) fn take(&self, out: &mut [MaybeUninit<T>]) -> Result<usize, Vacant> {
        let claim = |seat: &Seat, node: Node<'_, T>, from: Cursor| {
            let to = walk(node, from, out.len(), |_| ());
            if !node.claim::<false>(from, to) {
                stand_back(seat, node, from);
                return None;
            }
            let mut moved = 0;
            walk(node, from, to.position() - from.position(), |cells| {
                let start = moved;
                moved += cells.len();
                // SAFETY: links never change, so these are the cells that the claim covered.
                unsafe { node.read(cells, &mut out[start..]) };
            });
            Some(moved)
        };
        self.at_front(claim).map_err(|(why, _)| why)
    }

    /// Whether the queue was empty at some moment of the call. Cheaper than `len() == 0`.
    pub fn is_empty(&self) -> bool {
        self.at_front(|_, _, _| Some(())).is_err()
    }

    /// How many items had been popped at some moment of the call, wrapping.
    pub(crate) fn popped(&self) -> usize {
        self.at_front(|_, node, cursor| Some(node.base().wrapping_add(cursor.position())))
            .unwrap_or_else(|(_, popped)| popped)
    }

    /// Calls `visit` with the cursor at the first item, until it returns something. If there is no
    /// item, says why, and how many have been popped.
    #[inline]
    fn at_front<R>(
        &self,
        mut visit: impl FnMut(&Seat, Node<'_, T>, Cursor) -> Option<R>,
    ) -> Result<R, (Vacant, usize)> {
        loop {
            let find = |sitting: Sitting<'_, T>| self.find_front(sitting, &mut visit);
            // SAFETY: `find_front` leaves freeing to this loop, and `visit` uses only seat and node.
            match unsafe { self.seating.sit(End::Head, find) } {
                Front::Items(result) => return Ok(result),
                Front::Vacant { why, popped } => return Err((why, popped)),
                // SAFETY: the cursor had reached the node's end, and this thread moved the head.
                Front::Unlinked(node) => unsafe { self.pool.retire(&self.seating, node) },
            }
        }
    }

    #[inline]
    fn find_front<R>(
        &self,
        mut sitting: Sitting<'_, T>,
        visit: &mut impl FnMut(&Seat, Node<'_, T>, Cursor) -> Option<R>,
    ) -> Front<R> {
        if sitting.node().is_none() {
            self.sit_at_head(&mut sitting);
        }
        while let Some(node) = sitting.node() {
            let cursor = node.taken();
            let link = node.link(cursor.link_index());
            if link.count() > 0 {
                match visit(sitting.seat, node, cursor) {
                    Some(result) => return Front::Items(result),
                    None => continue,
                }
            }
            let popped = node.base().wrapping_add(cursor.position());
            let Some(next) = (link == Link::SEALED).then(|| node.next()).flatten() else {
                let why = if link == Link::CLOSED {
                    Vacant::Closed
                } else {
                    Vacant::Empty
                };
                return Front::Vacant { why, popped };
            };
            let unlinked = self.move_head(node, next, popped).then_some(node.as_ptr());
            self.sit_at_head(&mut sitting);
            if let Some(node) = unlinked {
                return Front::Unlinked(node);
            }
        }
        Front::Vacant {
            why: Vacant::Empty,
            popped: 0,
        }
    }

    #[inline]
    fn sit_at_head(&self, sitting: &mut Sitting<'_, T>) {
        // SAFETY: this acquires the head (partners: `move_head`, and the first `append`), which
        // never returns to null.
        unsafe { sitting.move_to(|| self.head.load(SeqCst).ptr) };
    }

    /// Unlinks a drained node, unless somebody has. The tag counts the items before the head.
    #[cold]
    fn move_head(&self, from: Node<'_, T>, to: NonNull<Header>, popped: usize) -> bool {
        // First the tail, or a producer could find the node there after it has been retired.
        self.move_tail(Some(from.as_ptr()), to);
        let from = Tagged::new(from.as_ptr().as_ptr(), from.base() as u64);
        let to = Tagged::new(to.as_ptr(), popped as u64);
        // Partner: the load in `sit_at_head`. Not SeqCst: a thread that still finds the old head
        // goes on through `next`, and the fences of hazard and scan keep that node alive.
        self.head
            .compare_exchange(from, to, Release, Relaxed)
            .is_ok()
    }

    /// Drops every item and gives up every node. After an item's destructor has panicked, calling
    /// this again finishes the job. It takes no hazard, so it never allocates.
    pub(super) fn dismantle(&mut self) {
        while let Some(header) = NonNull::new(self.head.load(Relaxed).ptr) {
            // SAFETY: a linked node is retired only by another call on the queue, and `&mut self`
            // rules those out.
            let node = unsafe { Node::<T>::at(header) };
            while std::mem::needs_drop::<T>() {
                let cursor = node.taken();
                let link = node.link(cursor.link_index());
                if link.count() == 0 {
                    break;
                }
                let (cells, after) = cursor.advance(link, 1);
                node.claim::<true>(cursor, after);
                // SAFETY: the claim made the cell this thread's.
                drop(unsafe { node.take(cells.start) });
            }
            let next = node.next().map_or(std::ptr::null_mut(), NonNull::as_ptr);
            self.head.store(Tagged::new(next, 0), Relaxed);
            // SAFETY: the node is drained and unlinked, and no other thread is in the queue.
            self.pool.give_back(unsafe { Blank::adopt(header) });
        }
    }
}

/// What a consumer does after another has claimed the item at `lost`.
#[inline]
fn stand_back<T>(seat: &Seat, node: Node<'_, T>, lost: Cursor) {
    let position = move || node.taken().position();
    seat.contention.stand_back(lost.position(), position);
}

/// Visits the cells of up to `most` items from `cursor` on, and returns the cursor after them.
#[inline]
fn walk<T>(
    node: Node<'_, T>,
    mut cursor: Cursor,
    mut most: usize,
    mut visit: impl FnMut(std::ops::Range<usize>),
) -> Cursor {
    while most > 0 {
        let link = node.link(cursor.link_index());
        if link.count() == 0 {
            break;
        }
        let cells;
        (cells, cursor) = cursor.advance(link, most);
        most -= cells.len();
        visit(cells);
    }
    cursor
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(hazq_no_pool, ignore = "needs the node pool")]
    fn a_stale_exchange_fails_when_the_same_node_is_the_head_again() {
        let queue = Queue::with_capacity(1);
        queue.push(0);
        let stale = queue.head.load(SeqCst);
        let mut last = stale;
        for popped in 0..100_000 {
            assert_eq!(queue.pop(), Some(popped));
            queue.push(popped + 1);
            let head = queue.head.load(SeqCst);
            if std::mem::replace(&mut last, head).ptr == head.ptr {
                continue;
            }
            assert_eq!(head.tag, popped, "the tag counts the items before the head");
            if head.ptr == stale.ptr {
                let exchange = (queue.head).compare_exchange(stale, Tagged::null(), SeqCst, SeqCst);
                return assert_eq!(exchange, Err(head));
            }
        }
        panic!("the first node was never reused");
    }
}
