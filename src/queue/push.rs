//! The producer's side: write to cells that only this cursor owns, then publish them in one step.
//!
//! Until that step the values are still the caller's, and no other thread knows of them. So a push
//! that is refused, or that has to start again in another node, has nothing to undo.

use std::borrow::Borrow;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::{ptr, slice};

use super::access::{Caller, Missed};
use super::cursor::{Cursor, Guard};
use super::link::Link;
use super::node::{Node, OwnedNode};
use super::pool::{Pool, Search};
use super::sizing::Demand;
use super::{Queue, distance};
use crate::hazard::Tagged;

/// A push in progress, on the slow path.
struct Attempt<'a, T> {
    /// None at all closes the queue.
    values: &'a [MaybeUninit<T>],
    caller: Caller<'a>,
    may_allocate: bool,
    next_node: Option<OwnedNode<T>>,
    /// What `Progress::NeedsNode` is about. It is kept here so that a `Progress` fits in registers.
    demand: Demand,
    /// Where the queue ended when the pool was last searched in vain, and the nodes pinned then.
    failed_search: Option<(usize, usize)>,
}

/// How far an attempt got.
enum Progress {
    Published(usize),
    Closed,
    /// The node is fetched with no cursor in use, since that may allocate.
    NeedsNode,
}

impl<T> Queue<T> {
    /// Pushes one value, or hands it back if the queue is closed or may not allocate.
    ///
    /// # Safety
    /// As for [`publish`](Self::publish).
    #[inline(always)]
    pub(super) unsafe fn push_or_return(
        &self,
        caller: Caller<'_>,
        value: T,
        may_allocate: bool,
    ) -> Result<(), T> {
        let value = &MaybeUninit::new(value);
        // SAFETY: the value is initialised, and is used again only if it was refused.
        unsafe {
            match self.push_one(caller, value, may_allocate) {
                true => Ok(()),
                false => Err(value.assume_init_read()),
            }
        }
    }

    /// Pushes one value, unless the queue is closed or may not allocate.
    ///
    /// The value is lent because, unoptimised, each move takes its size in stack.
    ///
    /// # Safety
    /// As for [`publish`](Self::publish).
    #[inline(always)]
    pub(super) unsafe fn push_one(
        &self,
        caller: Caller<'_>,
        value: &MaybeUninit<T>,
        may_allocate: bool,
    ) -> bool {
        let own = self.ends.back.own_cursor::<T>(caller);
        // SAFETY: the caller's promises, and the cursor is the caller's alone.
        unsafe {
            if let Some(cursor) = own
                && cursor
                    .with_mut(|cursor| push_in_run(&mut *cursor, value, caller, !is_small::<T>()))
            {
                return true;
            }
            if const { is_small::<T>() } {
                self.push_on_first_cursor(caller, own.is_some(), ptr::read(value), may_allocate)
            } else {
                self.push_on_first_cursor(caller, own.is_some(), value, may_allocate)
            }
        }
    }

    /// The fast path on the first shared cursor, unless the caller has tried its own. It makes only
    /// tail calls, and so saves no registers, which a locked instruction would have to wait for.
    ///
    /// # Safety
    /// As for [`publish`](Self::publish).
    #[inline(never)]
    unsafe fn push_on_first_cursor(
        &self,
        caller: Caller<'_>,
        has_own: bool,
        value: impl Borrow<MaybeUninit<T>>,
        may_allocate: bool,
    ) -> bool {
        // SAFETY: the caller's promises, and the fast path touches only the cursor and its node.
        unsafe {
            let step = |cursor: &mut Cursor| {
                push_in_run(cursor, value.borrow(), Caller::Anonymous, false).then_some(true)
            };
            let missed = match has_own {
                true => Missed::Otherwise,
                false => {
                    match (self.ends.back).with_first_cursor::<T, _>(caller, may_allocate, step) {
                        Ok(pushed) => return pushed,
                        Err(missed) => missed,
                    }
                }
            };
            self.push_again(caller, missed, value, may_allocate)
        }
    }

    /// The fast path on whichever cursor the caller can have, and then the slow path.
    ///
    /// # Safety
    /// As for [`publish`](Self::publish).
    #[inline(never)]
    unsafe fn push_again(
        &self,
        caller: Caller<'_>,
        missed: Missed,
        value: impl Borrow<MaybeUninit<T>>,
        may_allocate: bool,
    ) -> bool {
        let value = value.borrow();
        // SAFETY: the caller's promises, and the fast path touches only the cursor and its node.
        unsafe {
            let step = |mut guard: Guard<'_, T>| {
                if missed == Missed::Held {
                    guard.back_off_from_holder(|guard| {
                        self.find_end(guard);
                        guard.cursor.next_link as usize
                    });
                }
                push_in_run(guard.cursor, value, caller, true)
            };
            self.ends
                .back
                .with_cursor_after(missed, caller, may_allocate, step)
                == Some(true)
                || (self.publish(caller, slice::from_ref(value), may_allocate)).is_some()
        }
    }

    /// Publishes one or more of the first `values`, and says how many. With none, closes the queue.
    /// Fails if the queue is closed, or needs the allocator and may not call it.
    ///
    /// # Safety
    /// The values are initialised, and the caller gives up those that are published. If it has a
    /// lease, that is of this queue's back end and is not in use.
    #[inline(never)]
    pub(super) unsafe fn publish(
        &self,
        caller: Caller<'_>,
        values: &[MaybeUninit<T>],
        may_allocate: bool,
    ) -> Option<usize> {
        let mut attempt = Attempt {
            values,
            caller,
            may_allocate,
            next_node: None,
            demand: Demand::default(),
            failed_search: None,
        };
        let published = loop {
            let step = |guard: Guard<'_, T>| self.advance(guard, &mut attempt);
            // SAFETY: `advance` leaves allocating to this loop, and calls nothing but the node.
            match unsafe { self.ends.back.with_cursor(caller, may_allocate, step) } {
                Some(Progress::Published(count)) => break Some(count),
                Some(Progress::NeedsNode) if self.fetch_node(&mut attempt) => {}
                _ => break None,
            }
        };
        if let Some(unused) = attempt.next_node {
            self.pool.give_back(unused);
        }
        published
    }

    #[inline]
    fn advance(&self, mut guard: Guard<'_, T>, attempt: &mut Attempt<'_, T>) -> Progress {
        loop {
            let end = self.find_end(&mut guard);
            let progress = match guard.node() {
                _ if end == Link::CLOSED => Some(Progress::Closed),
                None => {
                    let progress = self.append(None, 0, attempt);
                    if let Some(Progress::Published(_)) = progress {
                        // Most queues have one producer at a time, which is spared short runs.
                        guard.cursor.credit = u16::MAX;
                    }
                    progress
                }
                Some((cursor, node)) if end == Link::SEALED => {
                    let pushed = node.base().wrapping_add(cursor.next_link as usize);
                    let progress = self.append(Some(node), pushed, attempt);
                    if let Some(Progress::Published(_)) = progress
                        && self.rest_of_run(cursor, node) > 1
                    {
                        self.resume_run(&mut guard);
                    }
                    progress
                }
                Some((cursor, node)) => self.publish_in(cursor, node, attempt),
            };
            if let Some(progress) = progress {
                return progress;
            }
        }
    }

    /// Follows an append with the rest of a run, while the new node is still in the cache. The next
    /// push then takes the fast path.
    fn resume_run(&self, guard: &mut Guard<'_, T>) {
        if self.find_end(guard) == Link::EMPTY
            && let Some((cursor, node)) = guard.node()
        {
            reserve_run(cursor, node, self.rest_of_run(cursor, node));
        }
    }

    /// A run less the cell that an append has used, so that no more is wasted than a plan allows for.
    fn rest_of_run(&self, cursor: &Cursor, node: Node<'_, T>) -> usize {
        self.run_length(cursor, node, 1) - 1
    }

    #[inline]
    fn run_length(&self, cursor: &Cursor, node: Node<'_, T>, wanted: usize) -> usize {
        (self.pool.run_limits(node.capacity())).length(cursor.credit.into(), wanted)
    }

    /// Publishes in the cursor's node, which was open a moment ago. `None` means that it no longer is.
    #[inline]
    fn publish_in(
        &self,
        cursor: &mut Cursor,
        node: Node<'_, T>,
        attempt: &Attempt<'_, T>,
    ) -> Option<Progress> {
        let index = cursor.next_link as usize;
        if attempt.values.is_empty() {
            // SAFETY: `find_end` has read that link, so it exists.
            let closed = unsafe { node.publish(index, Link::CLOSED, false) };
            return closed.then_some(Progress::Published(0));
        }
        if cursor.cells_left() == 0 {
            let length = self.run_length(cursor, node, attempt.values.len());
            reserve_run(cursor, node, length);
        }
        let count = attempt.values.len().min(cursor.cells_left());
        if count == 0 {
            // SAFETY: `find_end` found that link.
            unsafe { node.seal(index) };
            return None;
        }
        cursor.uses = cursor.uses.saturating_add(count as u16 - 1);
        // SAFETY: the run is in this node and has that many cells, and the caller of `publish`
        // gives up the values.
        let published = unsafe {
            node.write(cursor.next_cell as usize, &attempt.values[..count]);
            link_cells(cursor, node, count, attempt.caller, true)
        };
        published.then_some(Progress::Published(count))
    }

    /// Links a node that already holds the values, after `last` and `pushed` items, or as the first.
    /// `None` means that another thread did so first.
    #[cold]
    fn append(
        &self,
        last: Option<Node<'_, T>>,
        pushed: usize,
        attempt: &mut Attempt<'_, T>,
    ) -> Option<Progress> {
        let Some(node) = &mut attempt.next_node else {
            attempt.demand = Demand {
                last_capacity: last.map_or(0, Node::capacity),
                pushed,
                backlog: distance(self.head.load(Relaxed).tag as usize, pushed),
                busy: self.ends.are_busy(attempt.caller),
            };
            return Some(Progress::NeedsNode);
        };
        let values = &attempt.values[..attempt.values.len().min(node.view().capacity())];
        node.start_with(pushed, values);
        let new = node.view().as_ptr();
        let linked = match last {
            Some(last) => last.append(new),
            None => {
                let first = Tagged::new(new.as_ptr(), 0);
                // Partners: the loads in `is_unused`, `move_to_head` and `find_end`. SeqCst for the
                // reason given at `Node::publish`.
                (self
                    .head
                    .compare_exchange(Tagged::null(), first, SeqCst, Relaxed))
                .is_ok()
            }
        };
        if !linked {
            return None;
        }
        attempt.next_node = None;
        self.move_tail(last.map(Node::as_ptr), new);
        Some(Progress::Published(values.len()))
    }

    /// Tries to give the attempt a node. False if it has to give up.
    #[cold]
    fn fetch_node(&self, attempt: &mut Attempt<'_, T>) -> bool {
        let demand = attempt.demand;
        let capacity = Pool::<T>::SIZING.next_capacity(demand);
        let may_allocate = attempt.may_allocate;
        let pinned_if_exhausted = match attempt.failed_search {
            // Before its first node, a pool that was not preallocated has nothing to search.
            _ if demand.last_capacity == 0 && self.pool.plan().is_none() => Some(0),
            // A search can miss nodes that move while it runs. It proves that the pool has none to
            // spare only if the queue has not grown since.
            Some((searched_at, pinned)) if searched_at == demand.pushed => Some(pinned),
            _ => None,
        };
        if let Some(pinned) = pinned_if_exhausted {
            attempt.next_node = may_allocate.then(|| self.pool.allocate(capacity, pinned));
            return may_allocate;
        }
        let least = if may_allocate { capacity } else { 0 };
        match self.pool.search(&self.ends, least, demand.backlog) {
            Search::Found(node) => attempt.next_node = Some(node),
            Search::Pinned(pinned) => attempt.failed_search = Some((demand.pushed, pinned)),
        }
        true
    }
}

fn reserve_run<T>(cursor: &mut Cursor, node: Node<'_, T>, length: usize) {
    let cells = node.reserve(length);
    node.set_hint(cursor.next_link as usize);
    (cursor.next_cell, cursor.end_cell) = (cells.start as u32, cells.end as u32);
    cursor.credit = cursor.credit.saturating_add(cells.len() as u16);
}

/// A small value is cheap to write again, so the inlined path leaves retries to the next. It goes
/// there as a copy, and so can stay in registers until then.
const fn is_small<T>() -> bool {
    size_of::<T>() <= 4 * size_of::<usize>()
}

/// The fast path: publishes the value in the cursor's next reserved cell, if it has one.
///
/// Without `retry` it is smaller, and gives up if the cursor is behind.
///
/// # Safety
/// The caller holds the cursor, which is at the back of a queue of `T`s. The value is initialised,
/// and the caller gives it up if this succeeds.
#[inline(always)]
unsafe fn push_in_run<T>(
    cursor: &mut Cursor,
    value: &MaybeUninit<T>,
    caller: Caller<'_>,
    retry: bool,
) -> bool {
    // SAFETY: the caller's promises, and the run's cells are the cursor's own.
    unsafe {
        let Some(node) = cursor.node_with_cell() else {
            return false;
        };
        // Calls on the first shared cursor come as `Anonymous`. Their node may be small, and their
        // next call far off.
        if !matches!(caller, Caller::Anonymous) {
            node.prefetch_past(cursor.next_cell as usize);
        }
        node.put(cursor.next_cell as usize, value);
        link_cells(cursor, node, 1, caller, retry)
    }
}

/// Publishes the next `count` cells of the cursor's run, unless the node is ended first. Without
/// `retry`, it also fails if the cursor is behind.
///
/// # Safety
/// The run is in `node`, and those cells hold values that the caller gives up if this succeeds.
#[inline(always)]
unsafe fn link_cells<T>(
    cursor: &mut Cursor,
    node: Node<'_, T>,
    count: usize,
    caller: Caller<'_>,
    retry: bool,
) -> bool {
    let (cell, mut index) = (cursor.next_cell, cursor.next_link);
    let link = Link::to_cells(cell as usize, count);
    // A sole handle's cursor is never behind. The cursor that an exclusive caller finds may be.
    let is_behind = matches!(caller, Caller::Exclusive) && node.link(index as usize) != Link::EMPTY;
    // SAFETY: each link before `index` stands for a cell, so `index` is at most the capacity.
    if is_behind || !unsafe { node.publish(index as usize, link, caller.is_sole()) } {
        // SAFETY: the caller's promises.
        if !retry || !unsafe { link_further_on::<T>(cursor, link) } {
            return false;
        }
        index = cursor.next_link;
    }
    cursor.next_cell = cell + count as u32;
    cursor.next_link = index + count as u32;
    true
}

/// Publishes `link` behind what others have pushed since the cursor last did, and leaves
/// `next_link` there.
///
/// # Safety
/// As for [`link_cells`].
#[cold]
#[inline(never)]
unsafe fn link_further_on<T>(cursor: &mut Cursor, link: Link) -> bool {
    // SAFETY: a cursor with a run has a node, which its holder keeps protected.
    let node = unsafe { cursor.node::<T>().unwrap_unchecked() };
    let (mut index, mut end) = node.end(cursor.next_link as usize);
    // SAFETY: `end` has read that link, so it exists.
    while end == Link::EMPTY && !unsafe { node.publish(index, link, false) } {
        cursor.back_off(index, || {
            (index, end) = node.end(index);
            (end == Link::EMPTY).then_some(index)
        });
    }
    cursor.next_link = index as u32;
    end == Link::EMPTY
}
