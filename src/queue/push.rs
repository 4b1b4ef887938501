//! The producer's side: write to cells that only this call owns, then publish them in one step.
//!
//! Until that step the values are still the caller's, and no other thread knows of them. So a push
//! that is refused, or that has to start again in another node, has nothing to undo.

use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use super::access::{Access, Caller, Cursor, KeptCursor};
use super::link::NodeLink;
use super::list::{End, List};
use super::node::Node;
use super::pool::{Demand, Spare};
use super::sizing::{CREDIT_PER_CELL, run_length};
use crate::backoff::Backoff;

/// A run pays only while other producers add at most this many items between two of its own. Each
/// push could otherwise miss the cache on the way from its last link to the next empty one.
const NEAR: usize = 2;

/// A push in progress, on the slow path.
pub(super) struct Attempt<'a> {
    pub(super) items: *const u8,
    /// With no items, it closes the queue.
    pub(super) count: usize,
    pub(super) spare: Option<Spare<'a>>,
    /// The capacity of a node whose successor it is to prepare, once it has succeeded.
    half_full: Option<usize>,
}

/// How far an attempt got.
pub(super) enum Progress {
    Published(usize),
    Closed,
    /// The node is fetched with no cursor in use, since that may allocate.
    NeedsNode(Demand),
}

impl KeptCursor {
    /// The fast path with a lease: pushes to the next cell of its run, if it has one and no other
    /// producer has come in between.
    ///
    /// # Safety
    /// The caller holds the lease, which is of a back end, and gives up the item if this succeeds.
    /// With `sole` there is no other producer, and a cursor with a run is at the first empty link.
    #[inline(always)]
    pub(super) unsafe fn push<T>(&self, item: *const T, sole: bool) -> bool {
        // SAFETY: the caller's promises. A cursor with a run has a node, which its slot protects.
        self.cursor.with_mut(
            #[inline(always)]
            |cursor| unsafe {
                let cursor = &mut *cursor;
                let (cell, index) = (cursor.next_cell, cursor.next_link);
                if cell == cursor.end_cell {
                    return false;
                }
                let node = Node::at(cursor.node.unwrap_unchecked(), size_of::<T>());
                node.prefetch_past(cell);
                node.write(cell, item);
                let link = NodeLink::to_cells(cell, 1);
                if node.publish(index, link, sole).is_err() {
                    return false;
                }
                (cursor.next_cell, cursor.next_link) = (cell + 1, index + 1);
                node.set_hint(index + 1);
                true
            },
        )
    }
}

impl List {
    /// The fast path without a lease: a run of one cell, in the node at the tail.
    ///
    /// # Safety
    /// As for [`push`](Self::push).
    #[inline(never)]
    pub(super) unsafe fn push_as_guest<T>(&self, item: *const T, may_allocate: bool) -> bool {
        let likely = self.tail.load_pointer(Relaxed);
        let Some((mut guest, header)) = self.borrow_slot_at(End::Back, likely) else {
            return false;
        };
        // SAFETY: the caller's promises. The guest protects the node, and the cell is its own.
        let (published, half_full) = guest.with_notes(|notes| unsafe {
            let node = Node::at(header, size_of::<T>());
            let cells = node.reserve(1, false);
            if cells.is_empty() {
                return (false, None);
            }
            node.write(cells.start, item);
            let half_full = self.pool.half_full(node, cells.clone());
            let backoff = &mut notes.backoff[End::Back as usize];
            let published = publish(node, node.hint(), cells, backoff);
            (published.is_some(), half_full)
        });
        self.end_call(guest, End::Back, may_allocate);
        if let (true, Some(capacity)) = (published, half_full) {
            self.prepare_next(capacity, may_allocate);
        }
        published
    }

    /// The fast path for the queue's only user, who needs no slot and no locked instruction.
    ///
    /// # Safety
    /// As for [`push`](Self::push).
    #[inline(always)]
    pub(super) unsafe fn push_exclusively<T>(&mut self, item: *const T) -> bool {
        let Some(header) = NonNull::new(self.tail.load_pointer(Relaxed)) else {
            return false;
        };
        // SAFETY: the caller's promise, and no other call can retire the node or fill the link.
        unsafe {
            let node = Node::at(header, size_of::<T>());
            let (index, end) = node.find_end(0);
            let cells = node.reserve(1, true);
            if end != NodeLink::EMPTY || cells.is_empty() {
                return false;
            }
            node.write(cells.start, item);
            let published = node.publish(index, NodeLink::to_cells(cells.start, 1), true);
            node.set_hint(index + 1);
            published.is_ok()
        }
    }

    /// The slow path. Publishes one or more of the first `count` items, and says how many. With
    /// none, closes the queue. Fails if the queue is closed, or needs the allocator and may not
    /// call it.
    ///
    /// # Safety
    /// `items` points to an array of so many of this queue's items, and the caller gives up those
    /// that are published. `caller` is true of the back end.
    #[inline(never)]
    pub(super) unsafe fn push(
        &self,
        caller: Caller<'_>,
        items: *const u8,
        count: usize,
    ) -> Option<usize> {
        let mut attempt = Attempt {
            items,
            count,
            spare: None,
            half_full: None,
        };
        let mut searched_at = None;
        let published = loop {
            // SAFETY: the caller's promises, and `advance` leaves allocating to this loop.
            let progress = unsafe {
                self.with_access(End::Back, caller, |access| {
                    self.advance(access, &mut attempt)
                })
            };
            let demand = match progress? {
                Progress::Published(count) => break count,
                Progress::Closed => return None,
                Progress::NeedsNode(demand) => demand,
            };
            // A search can miss nodes that move while it runs. It proves that the pool has none to
            // spare only if the queue has not grown since.
            let is_exhausted = searched_at.replace(demand.pushed) == Some(demand.pushed);
            attempt.spare = match is_exhausted || self.pool.is_empty() {
                true if caller.may_allocate => Some(self.pool.allocate(demand.capacity)),
                true => return None,
                false => self.pool.reuse(self, demand, caller.may_allocate),
            };
        };
        if attempt.spare.take().is_some() {
            // Producers have raced for a node, which larger ones make rarer.
            self.pool.note_busy();
        }
        if let Some(capacity) = attempt.half_full {
            self.prepare_next(capacity, caller.may_allocate);
        }
        Some(published)
    }

    /// # Safety
    /// As for [`push`](Self::push).
    #[inline]
    unsafe fn advance(&self, access: &mut Access<'_>, attempt: &mut Attempt<'_>) -> Progress {
        loop {
            if let Some((cursor, node)) = access.node() {
                // SAFETY: the caller's promise, and the links before `next_link` are filled.
                unsafe {
                    if let Some(count) = self.push_in(cursor, node, attempt) {
                        return Progress::Published(count);
                    }
                    let last = if attempt.count == 0 {
                        NodeLink::CLOSED
                    } else {
                        NodeLink::SEALED
                    };
                    let index = node.hint().max(cursor.next_link);
                    if node.publish_from(index, last).is_some() && last == NodeLink::CLOSED {
                        return Progress::Published(0);
                    }
                }
            }
            match self.find_end(access) {
                NodeLink::CLOSED => return Progress::Closed,
                NodeLink::EMPTY if access.cursor.node.is_some() => {}
                // SAFETY: the caller's promise.
                _ => match unsafe { self.append(access, attempt) } {
                    Some(progress) => return progress,
                    None => _ = self.find_end(access),
                },
            }
        }
    }

    /// Publishes in the cursor's node, and says how many items. Fails if it is full or has ended.
    ///
    /// # Safety
    /// As for [`push`](Self::push).
    #[inline]
    unsafe fn push_in(
        &self,
        cursor: &mut Cursor,
        node: Node<'_>,
        attempt: &mut Attempt<'_>,
    ) -> Option<usize> {
        if cursor.next_link > 0 {
            // The fast path leaves the backoff alone, so this tells it where the cursor has got to.
            cursor.backoff.record(node.position(cursor.next_link), 0);
        }
        if attempt.count == 0 {
            return None;
        } else if cursor.cells_left() == 0 {
            let cells = self.reserve_run(cursor, node, attempt.count);
            attempt.half_full = self.pool.half_full(node, cells);
        } else if is_far_behind(cursor, node) {
            cursor.next_link = cursor.next_link.max(node.hint());
        }
        let count = attempt.count.min(cursor.cells_left());
        if count == 0 {
            return None;
        }
        let cells = cursor.next_cell..cursor.next_cell + count;
        // SAFETY: the run is in this node and has that many cells, the links before `next_link` are
        // filled, and the caller gives up the items.
        cursor.next_link = unsafe {
            node.write_all(cells.clone(), attempt.items);
            publish(node, cursor.next_link, cells, &mut cursor.backoff)?
        };
        cursor.next_cell += count;
        Some(count)
    }

    /// Reserves cells for `wanted` items, and more if the cursor has credit. Returns them.
    #[inline]
    fn reserve_run(&self, cursor: &mut Cursor, node: Node<'_>, wanted: usize) -> Range<usize> {
        let credit = usize::from(cursor.credit);
        let length = match wanted == 1 && credit < CREDIT_PER_CELL {
            // The capacity is not read, so that the `fetch_add` is the first to fetch its line.
            true => 1,
            false => run_length(node.capacity(), credit, wanted, self.pool.plan()),
        };
        let cells = node.reserve(length, false);
        let (last, hint) = (cursor.next_link, node.hint());
        cursor.credit = match last == 0 || hint <= last + NEAR {
            true => cursor.credit.saturating_add(cells.len() as u16),
            false => 0,
        };
        (cursor.next_cell, cursor.end_cell) = (cells.start, cells.end);
        cursor.next_link = last.max(hint);
        cursor.capacity = node.capacity() as u16;
        cells
    }
}

/// Whether other producers have gone well past the cursor, which has a run in `node`. It reads
/// neither the hint nor the capacity, so two producers that take turns leave their line alone.
#[inline]
fn is_far_behind(cursor: &Cursor, node: Node<'_>) -> bool {
    let index = cursor.next_link + NEAR;
    // SAFETY: `reserve_run` copied the node's capacity.
    index > cursor.capacity.into() || unsafe { node.link(index) } != NodeLink::EMPTY
}

/// Names `cells` in the first empty link from `index` on, and returns the index of a later one
/// before which all are filled. Fails if the node ends first.
///
/// # Safety
/// As for [`Node::publish`].
#[inline]
unsafe fn publish(
    node: Node<'_>,
    index: usize,
    cells: Range<usize>,
    backoff: &mut Backoff,
) -> Option<usize> {
    let link = NodeLink::to_cells(cells.start, cells.len());
    // SAFETY: the caller's promises, and all the links up to this call's own are then filled.
    unsafe {
        let index = node.publish_from(index, link)?;
        let mut next = index + link.count();
        node.set_hint(next);
        if backoff.record(node.position(index), link.count() as u32) {
            backoff.after_conflict(|| {
                let end;
                (next, end) = node.find_end(next);
                (end == NodeLink::EMPTY).then(|| node.position(next))
            });
        }
        Some(next)
    }
}
