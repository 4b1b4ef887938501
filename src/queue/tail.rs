//! Finding the end of the list, and adding nodes there.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::access::{Access, Caller};
use super::link::NodeLink;
use super::list::{End, List};
use super::node::Node;
use super::push::{Attempt, Progress};
use crate::hazard::Tagged;

impl List {
    /// Moves the cursor to the link after the newest item, and returns that link. It is `SEALED`
    /// only if the node has no successor. Before the first push, the cursor is left with no node.
    #[inline]
    pub(super) fn find_end(&self, access: &mut Access<'_>) -> NodeLink {
        loop {
            let (next, link) = match access.node() {
                Some((cursor, node)) => {
                    // SAFETY: the links before `next_link` are filled.
                    let (index, link) = unsafe { node.find_end(cursor.next_link) };
                    cursor.next_link = index;
                    (node.next_after(link), link)
                }
                // The first push sets the head and then the tail, and may have stalled in between.
                // Partner: the CAS in `append`.
                // Loom cannot see this: the load of the tail, just before, has brought the fence.
                None => (self.head.load_pointer(SeqCst), NodeLink::EMPTY),
            };
            if next.is_null() {
                return link;
            }
            let [from, to] = access.step_to(next, access.cursor.next_link);
            self.move_tail(from, to);
            access.attach();
        }
    }

    /// Links a node that already holds the items, after the cursor's sealed node or as the first.
    /// `None` means that another thread did so first.
    ///
    /// # Safety
    /// As for [`push`](Self::push).
    #[cold]
    pub(super) unsafe fn append(
        &self,
        access: &mut Access<'_>,
        attempt: &mut Attempt<'_>,
    ) -> Option<Progress> {
        let items = access.cursor.next_link;
        let pushed = access.cursor.base.wrapping_add(items);
        let last = access.node().map(|(_, node)| node);
        let Some(spare) = &mut attempt.spare else {
            let demand = self
                .pool
                .demand(self, last.map_or(0, Node::capacity), pushed);
            return Some(Progress::NeedsNode(demand));
        };
        let (new, count) = (spare.node, attempt.count.min(spare.node.capacity()));
        // SAFETY: the caller's promise, and the spare is this call's alone.
        unsafe { new.start_with(attempt.items, count) };
        let new = new.as_ptr();
        let linked = match last {
            Some(last) => last.append(new),
            // Partners: the loads of the head. SeqCst for the reason given at `Node::publish`.
            None => {
                (self
                    .head
                    .compare_exchange(Tagged::null(), Tagged::new(new, 0), SeqCst, Relaxed))
                .is_ok()
            }
        };
        if !linked {
            return None;
        }
        (attempt.spare.take().expect("it has just been linked")).keep_linked();
        let [from, to] = access.step_to(new, items);
        self.move_tail(from, to);
        Some(Progress::Published(count))
    }

    /// Gives the tail's node, which has about this capacity, an empty successor. A large one takes
    /// microseconds to prepare, and otherwise all producers would prepare one each, at the same moment.
    #[cold]
    #[inline(never)]
    pub(super) fn prepare_next(&self, capacity: usize, may_allocate: bool) {
        let pushed = (self.tail.load(Relaxed).tag as usize).wrapping_add(capacity / 2);
        let demand = self.pool.demand(self, capacity, pushed);
        let spare = match self.pool.reuse(self, demand, may_allocate) {
            Some(spare) => spare,
            None if may_allocate && self.pool.plan().is_none() => {
                self.pool.allocate(demand.capacity)
            }
            None => return,
        };
        let append = |access: &mut Access<'_>| Some(access.node()?.1.append(spare.node.as_ptr()));
        let caller = Caller {
            may_allocate,
            ..Caller::GUEST
        };
        // SAFETY: a guest has no lease, and `append` only writes the node.
        if unsafe { self.with_access(End::Back, caller, append) }.flatten() == Some(true) {
            spare.keep_linked();
        }
    }
}
