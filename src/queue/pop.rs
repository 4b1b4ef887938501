//! The consumer's side: read the link at `taken`, then claim its items in one step.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use super::Queue;
use super::access::{Caller, Missed};
use super::cursor::{Cursor, Guard};
use super::link::{Link, Position};
use super::node::{Header, Node, OwnedNode};
use crate::hazard::Tagged;

/// Why a pop found nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vacant {
    Empty,
    /// Closed, and drained.
    Closed,
}

/// Why the fast path claimed no item.
#[derive(Clone, Copy, PartialEq)]
enum Miss {
    Empty,
    /// Another consumer was first.
    Lost,
    /// The answer is not in this node, or takes more than the fast path.
    Undecided,
}

/// What the slow path finds at the head.
enum Front<R> {
    Items(R),
    Vacant {
        why: Vacant,
        popped: usize,
    },
    /// The call unlinked this drained node. It is retired with no cursor in use, since that may free.
    Unlinked(NonNull<Header>),
}

impl<T> Queue<T> {
    /// Pops one item.
    ///
    /// # Safety
    /// If the caller has a lease, that is of this queue's front end and is not in use.
    #[inline(always)]
    pub(super) unsafe fn pop_one<R>(
        &self,
        caller: Caller<'_>,
        found: impl FnOnce(T) -> R,
        vacant: impl FnOnce(Vacant) -> R,
    ) -> R {
        let mut value = MaybeUninit::uninit();
        // SAFETY: the caller's promise, and the cursor is the caller's alone. A claim makes the cell
        // this thread's, and the other paths move an item to `value` before they report one.
        unsafe {
            let mut miss = None;
            if let Some(own) = self.ends.front.own_cursor::<T>(caller) {
                match own.with(|own| claim_one(&*own, caller.is_sole(), false)) {
                    Ok((node, cell)) => return found(node.take(cell)),
                    Err(Miss::Empty) => return vacant(Vacant::Empty),
                    Err(other) => miss = Some(other),
                }
            }
            match self.pop_on_first_cursor(caller, miss, &mut value) {
                Ok(()) => found(value.assume_init_read()),
                Err(why) => vacant(why),
            }
        }
    }

    /// The fast path on the first shared cursor, unless the caller's own has missed. It makes only
    /// tail calls, and so saves no registers, which a locked instruction would have to wait for.
    ///
    /// # Safety
    /// As for [`pop_one`](Self::pop_one).
    #[inline(never)]
    unsafe fn pop_on_first_cursor(
        &self,
        caller: Caller<'_>,
        mut miss: Option<Miss>,
        out: &mut MaybeUninit<T>,
    ) -> Result<(), Vacant> {
        // SAFETY: the caller's promise, and the fast path touches only the cursor and its node.
        unsafe {
            let mut missed = Missed::Otherwise;
            if miss.is_none() {
                let step = |cursor: &mut Cursor| {
                    (move_one(cursor, false, out).map_err(|why| miss = Some(why))).ok()
                };
                match (self.ends.front).with_first_cursor::<T, _>(caller, true, step) {
                    Ok(decided) => return decided,
                    Err(why) => missed = why,
                }
            }
            self.pop_again(caller, missed, miss == Some(Miss::Lost), out)
        }
    }

    /// The fast path on whichever cursor the caller can have, and then the slow path.
    ///
    /// # Safety
    /// As for [`pop_one`](Self::pop_one).
    #[inline(never)]
    unsafe fn pop_again(
        &self,
        caller: Caller<'_>,
        missed: Missed,
        mut has_lost: bool,
        out: &mut MaybeUninit<T>,
    ) -> Result<(), Vacant> {
        if self.is_unused() {
            return Err(Vacant::Empty);
        }
        let step = |mut guard: Guard<'_, T>| {
            if missed == Missed::Held {
                guard.back_off_from_holder(|guard| self.catch_up_with_head(guard));
            }
            loop {
                let (cursor, node) = guard.node()?;
                if has_lost {
                    back_off(cursor, node);
                }
                // SAFETY: the guard holds the cursor.
                match unsafe { move_one(cursor, caller.is_sole(), out) } {
                    Ok(decided) => return Some(decided),
                    Err(Miss::Lost) => has_lost = true,
                    Err(_) => return None,
                }
            }
        };
        // SAFETY: the caller's promise, and the fast path touches only the cursor and its node.
        unsafe {
            let decided = (self.ends.front)
                .with_cursor_after(missed, caller, true, step)
                .flatten();
            decided.unwrap_or_else(|| self.take(caller, slice::from_mut(out)).map(drop))
        }
    }

    /// Moves the cursor to the head if its node is drained, and says how many items are taken there.
    fn catch_up_with_head(&self, guard: &mut Guard<'_, T>) -> usize {
        if (guard.node()).is_none_or(|(_, node)| node.front().1 == Link::SEALED) {
            self.move_to_head(guard);
        }
        (guard.node()).map_or(0, |(_, node)| node.taken().items_before())
    }

    #[inline]
    fn move_to_head(&self, guard: &mut Guard<'_, T>) {
        // SAFETY: this acquires the head. Partners: `move_head`, and the first `append`.
        unsafe { guard.move_to(|| self.head.load(SeqCst).ptr) };
    }

    /// Whether the first push is yet to come, which takes no cursor to tell.
    #[inline]
    fn is_unused(&self) -> bool {
        // The tail is the cheaper to load, and is set second. Partner: the first `append`.
        self.tail.load(Relaxed).is_null() && self.head.load(SeqCst).ptr.is_null()
    }

    /// Moves one or more items to the start of `out`, with one claim, and says how many.
    ///
    /// # Safety
    /// As for [`pop_one`](Self::pop_one).
    #[inline(never)]
    pub(super) unsafe fn take(
        &self,
        caller: Caller<'_>,
        out: &mut [MaybeUninit<T>],
    ) -> Result<usize, Vacant> {
        let claim = |cursor: &mut Cursor, node: Node<'_, T>, from: Position| {
            let to = walk(node, from, out.len(), |_| ());
            // SAFETY: `from` was `taken`, and `to` lies past filled links only.
            if !unsafe { node.claim(from, to, caller.is_sole()) } {
                back_off(cursor, node);
                return None;
            }
            let mut moved = 0;
            walk(
                node,
                from,
                to.items_before() - from.items_before(),
                |cells| {
                    let places = &mut out[moved..moved + cells.len()];
                    moved += cells.len();
                    // SAFETY: links never change, so these are the cells that the claim covered.
                    unsafe { node.read(cells.start, places) };
                },
            );
            cursor.uses = cursor.uses.saturating_add(moved as u16 - 1);
            Some(moved)
        };
        // SAFETY: the caller's promise, and `claim` touches only the cursor and the node.
        unsafe { self.at_front(caller, claim) }.map_err(|(why, _)| why)
    }

    /// Calls `visit` with the position of the first item, until it returns something. If there is
    /// no item, says why, and how many have been popped.
    ///
    /// # Safety
    /// As for [`pop_one`](Self::pop_one). `visit` does not allocate, and runs no user code.
    #[inline]
    pub(super) unsafe fn at_front<R>(
        &self,
        caller: Caller<'_>,
        mut visit: impl FnMut(&mut Cursor, Node<'_, T>, Position) -> Option<R>,
    ) -> Result<R, (Vacant, usize)> {
        if self.is_unused() {
            return Err((Vacant::Empty, 0));
        }
        loop {
            let step = |guard: Guard<'_, T>| self.find_front(guard, &mut visit);
            // SAFETY: the caller's promises, and `find_front` leaves freeing to this loop.
            let front = unsafe { self.ends.front.with_cursor(caller, true, step) };
            match front.expect("it may allocate") {
                Front::Items(result) => return Ok(result),
                Front::Vacant { why, popped } => return Err((why, popped)),
                // SAFETY: `taken` had reached the node's end, and this thread moved the head.
                Front::Unlinked(node) => unsafe { self.pool.retire(&self.ends, node) },
            }
        }
    }

    #[inline]
    fn find_front<R>(
        &self,
        mut guard: Guard<'_, T>,
        visit: &mut impl FnMut(&mut Cursor, Node<'_, T>, Position) -> Option<R>,
    ) -> Front<R> {
        loop {
            if let Some((cursor, node)) = guard.node() {
                let (first, link) = node.front();
                if link.count() > 0 {
                    match visit(cursor, node, first) {
                        Some(result) => return Front::Items(result),
                        None => continue,
                    }
                }
                let popped = node.base().wrapping_add(first.items_before());
                let Some(next) = (link == Link::SEALED).then(|| node.next()).flatten() else {
                    let why = match link {
                        Link::CLOSED => Vacant::Closed,
                        _ => Vacant::Empty,
                    };
                    return Front::Vacant { why, popped };
                };
                if self.move_head(node, next, popped) {
                    let unlinked = node.as_ptr();
                    guard.detach();
                    return Front::Unlinked(unlinked);
                }
            }
            self.move_to_head(&mut guard);
            if guard.node().is_none() {
                let why = Vacant::Empty;
                return Front::Vacant { why, popped: 0 };
            }
        }
    }

    /// Unlinks a drained node, unless somebody has. The tag counts the items before the head.
    #[cold]
    fn move_head(&self, from: Node<'_, T>, to: NonNull<Header>, popped: usize) -> bool {
        // First the tail, or a producer could find the node there after it has been retired.
        self.move_tail(Some(from.as_ptr()), to);
        let from = Tagged::new(from.as_ptr().as_ptr(), from.base() as u64);
        let to = Tagged::new(to.as_ptr(), popped as u64);
        // Partner: the load in `move_to_head`. Not SeqCst: a thread that still finds the old head
        // goes on through `next`, and the fences of hazard and scan keep that node alive.
        (self.head.compare_exchange(from, to, Release, Relaxed)).is_ok()
    }

    /// Drops every item and gives up every node. After an item's destructor has panicked, calling
    /// this again finishes the job. It needs no cursor.
    pub(super) fn dismantle(&mut self) {
        while let Some(header) = NonNull::new(self.head.load(Relaxed).ptr) {
            // SAFETY: a linked node is retired only by another call on the queue, and `&mut self`
            // rules those out.
            let node = unsafe { Node::<T>::at(header) };
            while std::mem::needs_drop::<T>()
                && let (first, link) = node.front()
                && link.count() > 0
            {
                let (cells, after) = first.advance(link, 1);
                // SAFETY: there is no other consumer, so the claim makes the cell this thread's.
                unsafe {
                    node.claim(first, after, true);
                    drop(node.take(cells.start));
                }
            }
            let next = node.next().map_or(std::ptr::null_mut(), NonNull::as_ptr);
            self.head.store(Tagged::new(next, 0), Relaxed);
            // SAFETY: the node is drained and unlinked, and no other thread is in the queue.
            self.pool.give_back(unsafe { OwnedNode::adopt(header) });
        }
    }
}

/// The fast path: one attempt to claim the first item of the cursor's node, whose cell it returns.
/// Items that were pushed as a batch are tried only with `batches`, which makes it too large to inline.
///
/// # Safety
/// The caller holds the cursor, which is at the front of a queue of `T`s, and leaves it there
/// during `'a`.
#[inline(always)]
unsafe fn claim_one<'a, T>(
    cursor: &Cursor,
    sole: bool,
    batches: bool,
) -> Result<(Node<'a, T>, usize), Miss> {
    // SAFETY: the caller's promise.
    let node = unsafe { cursor.node() }.ok_or(Miss::Undecided)?;
    let (first, link) = node.front();
    // With one cell, the new position does not depend on the link, so the claim need not wait for it.
    let (cell, after) = match link.only_cell() {
        Some(cell) => (cell, first.next_link()),
        None if link == Link::EMPTY => return Err(Miss::Empty),
        None if link.count() == 0 || !batches => return Err(Miss::Undecided),
        None => {
            let (cells, after) = first.advance(link, 1);
            (cells.start, after)
        }
    };
    // SAFETY: `first` was `taken`, and `after` lies one item further.
    match unsafe { node.claim(first, after, sole) } {
        true => Ok((node, cell)),
        false => Err(Miss::Lost),
    }
}

/// Like [`claim_one`], but moves the item to `out`. An empty queue is an answer, and no miss.
///
/// # Safety
/// As for `claim_one`.
#[inline(always)]
unsafe fn move_one<T>(
    cursor: &Cursor,
    sole: bool,
    out: &mut MaybeUninit<T>,
) -> Result<Result<(), Vacant>, Miss> {
    // SAFETY: the caller's promise, and the claim makes the cell this thread's.
    unsafe {
        match claim_one(cursor, sole, true) {
            Ok((node, cell)) => node.read(cell, slice::from_mut(out)),
            Err(Miss::Empty) => return Ok(Err(Vacant::Empty)),
            Err(miss) => return Err(miss),
        }
    }
    Ok(Ok(()))
}

/// What a consumer does after it has lost a race.
#[cold]
#[inline(never)]
fn back_off<T>(cursor: &mut Cursor, node: Node<'_, T>) {
    cursor.back_off(node.taken().items_before(), || {
        let (first, link) = node.front();
        (link != Link::SEALED).then_some(first.items_before())
    });
}

/// Visits the cells of up to `most` items from `position` on, and returns the position after them.
#[inline]
fn walk<T>(
    node: Node<'_, T>,
    mut position: Position,
    mut most: usize,
    mut visit: impl FnMut(Range<usize>),
) -> Position {
    while most > 0 {
        let link = node.link(position.link_index());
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
