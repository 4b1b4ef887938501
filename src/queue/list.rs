//! The list of nodes: its head and its tail.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::access::{Leases, Threads};
use super::node::{Header, Node};
use super::pool::Pool;
use super::sizing::{Plan, Sizing};
use crate::hazard::raw::Guests;
use crate::hazard::{AtomicTagged, Tagged};
use crate::sync::const_fn;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Front,
    Back,
}

/// A queue of items of one size. Its first cache line is all that most calls read, and changes only
/// from node to node.
#[repr(C, align(64))]
pub(super) struct List {
    /// Both are null until the first push. A tag is the number of items before the node, wrapping.
    pub(super) head: AtomicTagged<Header>,
    pub(super) tail: AtomicTagged<Header>,
    pub(super) threads: Threads,
    pub(super) guests: &'static Guests,
    pub(super) leases: Leases,
    pub(super) pool: Pool,
}

impl List {
    const_fn! {
        pub(super) const fn new(sizing: Sizing) -> Self {
            Self {
                head: AtomicTagged::new(Tagged::null()),
                tail: AtomicTagged::new(Tagged::null()),
                threads: Threads::new(),
                guests: Guests::global(),
                leases: Leases::new(),
                pool: Pool::new(sizing),
            }
        }
    }

    /// Sets aside all that `items` need while `threads` other calls are under way.
    #[track_caller]
    pub(super) fn with_capacity(sizing: Sizing, items: usize, threads: usize) -> Self {
        if cfg!(hazq_no_pool) {
            return Self::new(sizing);
        }
        let plan = sizing.plan(items, threads.max(1));
        match plan.and_then(|plan| Self::with_plan(sizing, plan)) {
            Some(list) => list,
            None => {
                panic!("capacity overflow: no memory can hold {items} items for {threads} threads")
            }
        }
    }

    pub(super) fn with_plan(sizing: Sizing, plan: Plan) -> Option<Self> {
        let mut list = Self::new(sizing);
        list.pool.preallocate(plan)?;
        list.threads.make_room(true);
        list.leases = Leases::preallocated(plan.leases, plan.calls);
        list.guests.prefault();
        Some(list)
    }

    #[inline(always)]
    pub(super) fn pointer_at(&self, end: End) -> &AtomicTagged<Header> {
        match end {
            End::Front => &self.head,
            End::Back => &self.tail,
        }
    }

    /// Moves the tail one step, unless somebody has.
    pub(super) fn move_tail(&self, from: Tagged<Header>, to: Tagged<Header>) {
        // Partner: the loads in `Access::attach` and `List::borrow_slot_at`, which then see the
        // node as it was built.
        let _ = self.tail.compare_exchange(from, to, Release, Relaxed);
    }

    /// Unlinks a drained node, unless somebody has.
    pub(super) fn move_head(&self, from: Tagged<Header>, to: Tagged<Header>) -> bool {
        // First the tail, or a producer could find the node there after it has been retired.
        self.move_tail(from, to);
        // Partner: as for the tail. Not SeqCst: a thread that still finds the old head goes on
        // through `next`, and the fences of hazard and scan keep that node alive.
        (self.head.compare_exchange(from, to, Release, Relaxed)).is_ok()
    }
}

/// Gives up the nodes. Any items that are still in them are forgotten.
impl Drop for List {
    fn drop(&mut self) {
        let mut next = self.head.load_pointer(Relaxed);
        while let Some(header) = NonNull::new(next) {
            // SAFETY: the node is linked, and `&mut self` shows that no call can reach it.
            unsafe {
                next = Node::at(header, self.pool.item_size()).next();
                self.pool.discard(header);
            }
        }
    }
}

#[cfg(all(test, not(loom), not(hazq_no_pool)))]
mod tests {
    use core::sync::atomic::Ordering::SeqCst;

    use crate::hazard::Tagged;
    use crate::queue::Queue;

    #[test]
    fn a_stale_exchange_fails_when_the_same_node_is_the_head_again() {
        let queue = Queue::with_capacity(1);
        queue.push(0);
        let stale = queue.list.head.load(SeqCst);
        let mut last = stale;
        for popped in 0..100_000 {
            assert_eq!(queue.pop(), Some(popped));
            queue.push(popped + 1);
            let head = queue.list.head.load(SeqCst);
            if core::mem::replace(&mut last, head).ptr == head.ptr {
                continue;
            }
            assert_eq!(head.tag, popped, "the tag counts the items before the head");
            if head.ptr == stale.ptr {
                let exchange =
                    (queue.list.head).compare_exchange(stale, Tagged::null(), SeqCst, SeqCst);
                return assert_eq!(exchange, Err(head));
            }
        }
        panic!("the first node was never reused");
    }
}
