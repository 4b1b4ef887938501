//! Where a queue's nodes come from, and where they go.
//!
//! A drained node waits on a retire list. A producer that needs a node scans for one there, and a
//! consumer scans and frees some once the list is longer than the queue keeps. The lists are the
//! queue's own, so `pop` never runs a stranger's destructor, and no node outlives its queue.

use alloc::boxed::Box;
use core::alloc::Layout;
use core::mem::ManuallyDrop;
use core::ops::Range;
use core::ptr::NonNull;
// Not from `sync`: it orders nothing, and modelling it would multiply schedules.
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::distance;
use super::list::List;
use super::node::{self, Header, Node};
use super::sizing::{Plan, Sizing};
use crate::hazard::raw::{Claimed, RetireList};
use crate::sync::{const_fn, dealloc};

pub(super) struct Pool {
    sizing: Sizing,
    reservation: Option<Box<Reservation>>,
    /// Nodes that were allocated one by one.
    retired: RetireList,
    /// Whether there has been a lease, or a race for a new node. Nodes then grow with the traffic.
    is_busy: AtomicBool,
}

/// The nodes of a preallocated queue, in one block.
struct Reservation {
    plan: Plan,
    retired: RetireList,
    block: NonNull<Header>,
    layout: Layout,
}

/// A producer's need of a node.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    /// How many items the queue has received, wrapping.
    pub(super) pushed: usize,
    pub(super) capacity: usize,
}

/// An empty node that no other thread can reach. Dropping it puts it back, or frees it if it is new.
pub(super) struct Spare<'a> {
    pub(super) node: Node<'a>,
    entry: Option<Claimed<'a>>,
}

impl Pool {
    const_fn! {
        pub(super) const fn new(sizing: Sizing) -> Self {
            Self {
                sizing,
                reservation: None,
                retired: RetireList::new(),
                is_busy: AtomicBool::new(false),
            }
        }
    }

    /// Fails if the memory that the plan takes cannot be addressed.
    pub(super) fn preallocate(&mut self, plan: Plan) -> Option<()> {
        let node = node::layout(self.item_size(), plan.capacity).pad_to_align();
        let size = node.size().checked_mul(plan.nodes)?;
        let layout = Layout::from_size_align(size, node.align()).ok()?;
        let block = node::allocate(layout);
        // An entry is given up just after its node is linked, so each call can hold one more.
        let retired = RetireList::with_capacity(plan.nodes + plan.calls);
        // SAFETY: the block is fresh, and is an array of so many nodes. Writing all of it takes its
        // page faults now.
        unsafe {
            block.cast::<u8>().write_bytes(u8::MAX, size);
            for offset in (0..size).step_by(node.size()) {
                let built = Node::build(block.byte_add(offset), self.item_size(), plan.capacity);
                retired.add(built.as_ptr().cast(), None);
            }
        }
        self.reservation = Some(Box::new(Reservation {
            plan,
            retired,
            block,
            layout,
        }));
        Some(())
    }

    #[inline]
    pub(super) fn item_size(&self) -> usize {
        self.sizing.item_size
    }

    #[inline]
    pub(super) fn plan(&self) -> Option<&Plan> {
        self.reservation
            .as_ref()
            .map(|reservation| &reservation.plan)
    }

    pub(super) fn note_busy(&self) {
        self.is_busy.store(true, Relaxed);
    }

    /// The node's capacity, if the push that has reserved these `cells` is to prepare its successor.
    #[inline]
    pub(super) fn half_full(&self, node: Node<'_>, cells: Range<usize>) -> Option<usize> {
        let capacity = node.capacity();
        let is_due = cells.contains(&(capacity / 2)) && capacity >= self.sizing.large.into();
        (is_due && self.plan().is_none_or(|plan| plan.prepares_early)).then_some(capacity)
    }

    /// Whether there is nothing to search.
    pub(super) fn is_empty(&self) -> bool {
        self.reservation.is_none() && self.retired.len() == 0
    }

    /// The node that is to follow one of `last` cells, once the queue has received `pushed` items.
    pub(super) fn demand(&self, list: &List, last: usize, pushed: usize) -> Demand {
        let wanted = match self.is_busy.load(Relaxed) {
            true => usize::MAX,
            // Each node costs a scan, which is to read no more cache lines than the node has.
            false => list.guests.listed() * 64 / node::cell_stride(self.item_size()),
        };
        let backlog = distance(list.head.load(Relaxed).tag as usize, pushed);
        let capacity = self.sizing.next_capacity(last, pushed, backlog, wanted);
        Demand { pushed, capacity }
    }

    pub(super) fn allocate(&self, capacity: usize) -> Spare<'_> {
        let item_size = self.item_size();
        let memory = node::allocate(node::layout(item_size, capacity));
        Spare {
            // SAFETY: the memory is fresh, and has the node's layout.
            node: unsafe { Node::build(memory, item_size, capacity) },
            entry: None,
        }
    }

    /// Scans for a node to reuse. With `may_free`, it frees those it meets that the queue has
    /// outgrown. Reserved nodes are never too small.
    pub(super) fn reuse<'a>(
        &'a self,
        list: &'a List,
        demand: Demand,
        may_free: bool,
    ) -> Option<Spare<'a>> {
        list.unlist_idle_guests(demand.pushed);
        let least = if may_free { demand.capacity } else { 0 };
        let reserved = self.reservation.as_ref().map(|it| (&it.retired, 0));
        for (retired, least) in reserved.into_iter().chain([(&self.retired, least)]) {
            for entry in list.unprotected(retired) {
                // SAFETY: the node is drained and unlinked, a scan after that found no slot on it,
                // and this thread has claimed it. One that is too small was allocated alone.
                unsafe {
                    let node = self.node_at(entry.object());
                    if node.capacity() >= least {
                        node.clear();
                        return Some(Spare {
                            node,
                            entry: Some(entry),
                        });
                    }
                    entry.take();
                    node.free();
                }
            }
        }
        None
    }

    /// Takes back a node that other threads may still be reading.
    ///
    /// # Safety
    /// The node is `list`'s, all its items are claimed, and the caller unlinked it.
    #[inline(never)]
    pub(super) unsafe fn retire(&self, list: &List, header: NonNull<Header>) {
        let reserved = self.reservation_of(header).map(|it| &it.retired);
        // SAFETY: no slot is named.
        unsafe {
            reserved
                .unwrap_or(&self.retired)
                .add(header.as_ptr().cast(), None)
        };
        let kept = self.plan().map_or(self.sizing.kept_nodes.into(), |_| 0);
        let excess = self.retired.len().saturating_sub(kept);
        if excess > 0 {
            // One stays for reuse even if leases hold all the rest.
            let unprotected = list.unprotected(&self.retired).skip(kept.min(1));
            for entry in unprotected.take(excess) {
                // SAFETY: as in `reuse`.
                unsafe { self.node_at(entry.take()).free() };
            }
        }
    }

    /// Gives up a node of a queue that is being dropped.
    ///
    /// # Safety
    /// The node is this pool's, and is never reached again.
    pub(super) unsafe fn discard(&self, header: NonNull<Header>) {
        if self.reservation_of(header).is_none() {
            // SAFETY: the caller's promise, and it was allocated alone.
            unsafe { Node::at(header, self.item_size()).free() };
        }
    }

    fn reservation_of(&self, header: NonNull<Header>) -> Option<&Reservation> {
        let offset_in =
            |block: NonNull<Header>| header.addr().get().wrapping_sub(block.addr().get());
        (self.reservation.as_deref()).filter(|it| offset_in(it.block) < it.layout.size())
    }

    /// # Safety
    /// `object` was on one of this pool's lists, and the caller has claimed it.
    unsafe fn node_at(&self, object: *mut ()) -> Node<'_> {
        // SAFETY: the lists hold only nodes, which nobody else frees or reuses once claimed.
        unsafe { Node::at(NonNull::new_unchecked(object.cast()), self.item_size()) }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: no thread is inside a queue that is dropped. These nodes are drained and were
        // allocated alone, and the block has this layout.
        unsafe {
            (self.retired.drain()).for_each(|object| self.node_at(object).free());
            if let Some(Reservation { block, layout, .. }) = self.reservation.as_deref() {
                dealloc(block.as_ptr().cast(), *layout);
            }
        }
    }
}

impl Spare<'_> {
    /// Leaves the node to the list, which has linked it.
    pub(super) fn keep_linked(self) {
        ManuallyDrop::new(self).entry.take().map(Claimed::take);
    }
}

impl Drop for Spare<'_> {
    fn drop(&mut self) {
        if self.entry.is_none() {
            // SAFETY: it was allocated alone and never shared, and any items in it are copies.
            unsafe { self.node.free() };
        }
    }
}
